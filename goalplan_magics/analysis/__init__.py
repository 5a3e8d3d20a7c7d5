"""Reading code: what it needs and changes, from its text and from the values that it names.

None of the user's code runs here, and answers err toward too much.

| Question                                            | Module            |
|-----------------------------------------------------|-------------------|
| Which names does it need, and which does it bind?   | `source`          |
| What kind of value is behind a name?                | `values`          |
| Which variables, modules and files can it get at?   | `reach`           |
| What may it change in the kernel?                   | `effects`         |
| What may it do outside the kernel?                  | `outside`, `sql`  |
| Did it change anything before it raised?            | `failures`        |
| Would running it again do or give the same?         | `reruns`          |
| Which other cells depend on it?                     | `dependents`      |
| Is a table made up, or a number merely typed in?    | `origins`         |
| Which imports has it left out?                      | `missing_imports` |
"""
