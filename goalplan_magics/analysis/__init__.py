"""What code reads and changes: from its text, and from the values where the text cannot tell.

A namespace is a plain mapping. None of the user's code runs here, and answers err toward too much.

| Question                                         | Ask                                    |
|--------------------------------------------------|----------------------------------------|
| What does it need from before, and bind?         | `name_flow.name_flow`                  |
| What else does it reach, through functions?      | `values.reached`, `reach`              |
| What may it change in the kernel?                | `effects.effects_of`                   |
| What may it do outside, and may that repeat?     | `outside.read_code`, `reruns`          |
| Did it change anything before it raised?         | `failures.changed_before_raising`      |
| Where did a value come from?                     | `made_up`, `constants`                 |
| What does a check read?                          | `inputs`, `modules`                    |
"""
