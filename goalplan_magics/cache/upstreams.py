"""Which servers a watched program means to call, by its environment or by `--upstream`."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlsplit

from dotenv import dotenv_values, find_dotenv
from yarl import URL

from ..core.errors import GoalPlanError


class _Vendor(NamedTuple):
    address: str
    variables: tuple[str, ...]  # that override it: its SDK's, then LiteLLM's and LangChain's
    key_mark: str  # what every one of its keys has in it
    base_path: Callable[[str], str]  # gives an address's path as its SDK expects it


_VENDORS = (
    _Vendor(
        "https://api.openai.com/v1",
        ("OPENAI_BASE_URL", "OPENAI_API_BASE"),
        "T3BlbkFJ",
        lambda path: path or "/v1",
    ),
    _Vendor(
        "https://api.anthropic.com",
        ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE", "ANTHROPIC_API_URL"),
        "sk-ant-",
        lambda path: path.removesuffix("/v1"),
    ),
)


def upstream_addresses(upstream: str, environment: Mapping[str, str]) -> dict[str, str]:
    """Return the variables to point at the proxy, each with the address that it stands for."""
    if upstream:
        return _addresses_of_named(upstream, environment)
    addresses: dict[str, str] = {}
    for vendor in _VENDORS:
        chosen = {name: environment[name] for name in vendor.variables if environment.get(name)}
        if not chosen:
            _refuse_to_override_dotenv(vendor.variables)
        # Setting a variable that was unset, beside one that is set, could change which one wins.
        addresses |= chosen or {vendor.variables[0]: vendor.address}
    for name, address in addresses.items():
        _checked(name, address)
    return addresses


def _addresses_of_named(upstream: str, environment: Mapping[str, str]) -> dict[str, str]:
    url = _checked("--upstream", upstream)
    addresses = {name: value for name, value in environment.items() if value == upstream}
    # One vendor is never sent the other's requests, which carry the other's key.
    for vendor in [each for each in _VENDORS if URL(each.address).host == url.host] or _VENDORS:
        address = urlsplit(upstream)._replace(path=vendor.base_path(url.path.rstrip("/")))
        addresses |= dict.fromkeys(vendor.variables, address.geturl())
    return addresses


def key_marks(environment: Mapping[str, str]) -> dict[URL, str]:
    """Return each vendor's origin that is only assumed, with the mark that its keys have.

    A program may name another server in its own settings, and prefer our variable to that. Its
    key then shows that the request was never meant for the vendor.
    """
    return {
        URL(vendor.address).origin(): vendor.key_mark
        for vendor in _VENDORS
        if not any(map(environment.get, vendor.variables))
    }


def _refuse_to_override_dotenv(names: Sequence[str]) -> None:
    """A variable of ours would hide one in `.env`, and so lead the program to another server."""
    path = find_dotenv(usecwd=True)
    with suppress(OSError, ValueError):
        if name := next(filter((dotenv_values(path) if path else {}).get, names), None):
            raise GoalPlanError(
                f"{path} sets {name}, and the program may or may not read that file. "
                "Name the server that it uses with --upstream URL."
            )


def _checked(source: str, address: str) -> URL:
    with suppress(ValueError):
        if (url := URL(address)).scheme in ("http", "https") and url.host:
            return url
    raise GoalPlanError(f"{source} must be an address such as https://api.openai.com/v1.")
