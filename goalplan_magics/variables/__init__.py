"""The one service that reads, digests, copies and compares variables, and puts them back.

| Question                                  | Ask        | Used by                           |
|-------------------------------------------|------------|-----------------------------------|
| Cheap: has it changed, in this kernel?    | `marks`    | Stale checks, undo's question     |
| Exact: is it equal, in any kernel?        | `digests`  | Answers, Tidy, caveats, export    |
| Is it the same answer, to an analyst?     | `likeness` | `--agree`                         |
| What did code change, and can it go back? | `copies`   | `undo`, `--protect`, model checks |

Each has a third answer beside yes and no: what it cannot read in bounded time and memory is not
checked. `marks` reads a value as `copies` does, and `likeness` leaves large values to `digests`.
"""
