"""Flags come first. The rest of the line is prose, and is not parsed."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from ..core.errors import GoalPlanError

# Word processors turn "--" into a dash.
_FLAG = re.compile(r"\s*(--|[–—]-?|-)([A-Za-z][\w-]*)(?:=(\S*))?(?=\s|$)")
_VALUE = re.compile(r"\s+(?!--)(\S+(?:(?<=,)\s+(?!--)\S+)*)")
_WORD = re.compile(r"\s*\S+")
_END_OF_FLAGS = re.compile(r"\s*--(?=\s|$)")


@dataclass(frozen=True)
class Arguments:
    flags: dict[str, str]
    prose: str

    def __contains__(self, flag: str) -> bool:
        return flag in self.flags

    def numbers(self, flag: str) -> list[int]:
        words = self.flags[flag].replace(",", " ").split()
        if not words or not all(re.fullmatch(r"0*[1-9]\d{0,8}", word, re.ASCII) for word in words):
            raise GoalPlanError(f"--{flag} takes a whole number from 1 up, as in --{flag} 3.")
        return [int(word) for word in words]

    def names(self, flag: str) -> tuple[str, ...]:
        names = tuple(dict.fromkeys(self.flags.get(flag, "").replace(",", " ").split()))
        if flag in self.flags and not (names and all(map(str.isidentifier, names))):
            raise GoalPlanError(f"--{flag} takes variables' names, as in --{flag} X_test,y_test.")
        return names

    def number(self, flag: str) -> int | None:
        if flag not in self.flags:
            return None
        number, *others = self.numbers(flag)
        if others:
            raise GoalPlanError(f"--{flag} takes one number, with no comma.")
        return number


def read_arguments(
    line: str, switches: Sequence[str] = (), options: Sequence[str] = (), *, anywhere: bool = False
) -> Arguments:
    """`options` take a value, as `--turns 5` or `--turns=5`. A bare `--` ends the flags.

    Flags come first. With `anywhere`, for a line of names and no prose, they may also follow.
    """
    known, flags, position, words = [*switches, *options], {}, 0, ""
    while True:
        flag = _FLAG.match(line, position)
        if flag and (flag[1] == "--" or any(_resembles(flag[2], real) for real in known)):
            dashes, name, value = flag.groups()
            if dashes != "--" or name not in known:
                raise GoalPlanError(_no_such_flag(dashes + name, name, known))
            if value is not None and name in switches:
                raise GoalPlanError(f"--{name} takes no value.")
            position = flag.end()
            if value is None and name in options and (following := _VALUE.match(line, position)):
                value, position = following[1], following.end()
            flags[name] = value or ""
        elif end := _END_OF_FLAGS.match(line, position):
            return Arguments(flags, (words + line[end.end() :]).strip())
        elif anywhere and (word := _WORD.match(line, position)):
            words, position = words + word[0], word.end()
        else:
            return Arguments(flags, (words + line[position:]).strip())


def nearest(word: str, choices: Iterable[str]) -> str:
    options = list(choices)
    by_start = next((option for option in options if option.startswith(word.lower())), None)
    return by_start or get_close_matches(word.lower(), options, n=1, cutoff=0)[0]


def first_word(line: str) -> tuple[str, str]:
    word, *rest = line.split(None, 1) or [""]
    return word, "".join(rest)


def _resembles(name: str, real: str) -> bool:
    return real.startswith(name) or bool(get_close_matches(name, [real], cutoff=0.8))


def _no_such_flag(typed: str, name: str, known: list[str]) -> str:
    if not known:
        return f"There is no flag {typed}: this command takes none."
    return f"There is no flag {typed}. Did you mean --{nearest(name, known)}?"
