"""The one service that reads, digests, copies and compares variables, and puts them back.

| Question                                   | Module       | Used by                        |
|--------------------------------------------|--------------|--------------------------------|
| Cheap: has it changed, in this kernel?     | `marks`      | Stale checks, undo's question  |
| Exact: is it equal, in any kernel?         | `digests`    | Answers, Tidy, caveats, export |
| Is it the same answer, to an analyst?      | `likeness`   | `--agree`                      |
| What did a run change, and can it go back? | `undo`       | `%goalplan undo`, fresh starts |
| Can other changes be put back?             | `guards`     | `--protect`, checks, Tidy      |

Each has a third answer beside yes and no: what it cannot read in bounded time and memory is not
checked. `undo` and `guards` keep a `checkpoint` for each run, which holds `snapshots` of single
variables. A snapshot is made of `saved` parts, which `kinds` chooses for each class.
"""
