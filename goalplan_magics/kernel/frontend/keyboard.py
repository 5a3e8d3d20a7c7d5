"""Asking the user from inside running code, where `input` may have been taken away."""

import sys
from contextlib import suppress


class Keyboard:
    is_reachable = True  # not under a button, whose cell no longer takes input

    def ask(self, prompt: str) -> str | None:
        """None where nobody can answer."""
        ipython = sys.modules.get("IPython")
        kernel = getattr(ipython and ipython.get_ipython(), "kernel", None)
        with suppress(NotImplementedError, EOFError):
            if kernel:
                return str(kernel.raw_input(prompt)).strip() if self.is_reachable else None
            if sys.__stdin__ and sys.__stdin__.isatty():
                print(prompt, end="", file=sys.__stdout__, flush=True)
                return line.strip() if (line := sys.__stdin__.readline()) else None
        return None


keyboard = Keyboard()
