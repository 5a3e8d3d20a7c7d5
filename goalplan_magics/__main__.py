"""`python -m goalplan_magics`, which is the `goalplan` command."""

from .cli import main

if __name__ == "__main__":
    main()
