"""Which replies the embedded models' grammars allow. The grammars are regular, so `re` can tell."""

import re

import pytest

from goalplan_magics.core.model import Request, StepDue
from goalplan_magics.models.local.catalogue import MEDIUM, SMALL, converted_fields

PART = re.compile(r'"((?:\\.|[^"\\])*)"|(\[(?:\\.|[^\]\\])*\])|([a-z]+)|\s+')
BLOCK = "```python\n# step 1\nx = 1\n```"
LOOK = 'LOOK: inspect("sales")'
FIRST_STEP = StepDue(1, has_raised=False)


def allows(model, reply, **request):
    grammar = converted_fields(model, Request((), purpose="work", **request))["grammar"]
    rules = dict(line.split(" ::= ") for line in grammar.splitlines() if line)

    def as_pattern(part):
        text, characters, rule = part.groups()
        if rule:
            return f"(?:{PART.sub(as_pattern, rules[rule])})"
        if text:
            return f"(?:{re.escape(text.encode().decode('unicode_escape'))})"
        return characters or ""

    return bool(re.fullmatch(PART.sub(as_pattern, rules["root"]), reply))


@pytest.mark.parametrize("model", [SMALL, MEDIUM], ids=lambda model: model.setting)
@pytest.mark.parametrize("step", [None, FIRST_STEP], ids=["goal", "plan"])
def test_line_breaks_may_follow_a_block_but_a_made_up_output_may_not(model, step):
    for ending in ("", "\n", "\n\n"):
        assert allows(model, BLOCK + ending, step=step)
    assert not allows(model, f"{BLOCK}\nOutput: 1", step=step)


def test_up_to_three_looks_stand_in_for_a_reply():
    request = {"may_look": True, "step": FIRST_STEP}
    assert allows(MEDIUM, "\n".join([LOOK] * 3) + "\n\n", **request)
    for reply in ("\n".join([LOOK] * 4), f"{LOOK}\nIt has 5 rows."):
        assert not allows(MEDIUM, reply, **request)
