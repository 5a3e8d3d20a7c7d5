"""Opening a comm on any ipykernel."""

from typing import Any


def open_comm(target: str) -> Any:
    import ipykernel.comm

    if not hasattr(ipykernel.comm.comm, "BaseComm"):  # as in Colab, where `comm` sends nothing
        return ipykernel.comm.Comm(target_name=target)  # type: ignore[no-untyped-call]
    import comm

    return comm.create_comm(target_name=target)
