"""Hidden checks are found wherever they are quoted, and no request goes round the redactor."""

import json
import pprint
import threading

import pytest
from support.replies import fail, say

from goalplan_magics.agent.cell_edits import restored
from goalplan_magics.agent.dialogue import ask, compact
from goalplan_magics.agent.request import send_request
from goalplan_magics.app.session import Session
from goalplan_magics.core.events import CodeProposed, RunStarted
from goalplan_magics.core.model import Message, Request
from goalplan_magics.core.redactor import Redactor
from goalplan_magics.core.state import ScopeState
from goalplan_magics.masking import Masker

PASSWORD = "Tr0ub\\4dor&3xQ"
HIDING = [
    "assert f(317) == 100489  # hidden",
    "assert f(317) == 'é\\n100489'  # hidden: don't show 317",
    "assert f(317) == 100489  #\u00a0hidden",
    "# hidden, as 317 is new\nassert f(317) == 100489",
    "n = 317\nassert f(n) == 100489  # hidden",
    "for n, m in [\n    (317,\n     100489),\n]:\n    assert f(n) == m  # hidden",
    "- assert f(“317”) == 100489  # hidden",
]
QUOTED_AS = [
    str,
    repr,
    ascii,
    lambda cell: repr([repr(cell)]),
    lambda cell: json.dumps({"source": cell.splitlines(keepends=True)}, indent=1),
    lambda cell: f"```python\n{cell}\n```",
]


def redactor_after(*cells):
    redactor, waiting = Redactor(ScopeState(), Masker()), iter(cells)
    redactor.new_cells = lambda: waiting
    return redactor


@pytest.mark.parametrize("check", HIDING)
@pytest.mark.parametrize("quoted", QUOTED_AS)
@pytest.mark.parametrize("has_run", [True, False])
def test_a_hidden_check_is_removed_however_its_cell_is_quoted(check, quoted, has_run):
    cell = f"%%gaol\nIt's to square\nassert f(2) == 4\n{check}\n\nassert f(3) == 9"
    redactor = redactor_after(*[cell] * has_run)
    sent = redactor.for_model(quoted(cell))
    assert ("317" in sent, "100489" in sent) == (False, False), sent
    assert ("f(2) == 4" in sent, "f(3) == 9" in sent) == (True, True), sent
    assert redactor.for_model(sent) == sent


def test_one_line_of_a_check_in_a_traceback_or_wrapped_by_pprint():
    cell = "# hidden\nassert all(\n    f(n) == m for n, m in [(317, 100489)]\n)"
    redactor = redactor_after(cell)
    assert redactor.for_model("line 3: f(n) == m for n, m in [(317, 100489)]\nNameError") == (
        "line 3: # a hidden check\nNameError"
    )
    assert "317" not in redactor.for_model(pprint.pformat(cell, width=20))


def test_the_users_latest_word_decides_whether_a_check_is_hidden():
    check = "assert f(317) == 100489"
    assert "317" not in redactor_after(check, f"# hidden\n{check}").for_model(check)
    assert redactor_after(f"{check}  # hidden", check).for_model(check) == check


@pytest.mark.parametrize(
    "text",
    [
        "What does `# hidden` after an assert do?",
        "h = relu(x)  # hidden layer\nassert h.shape == (3,)",
        "assert remark == '# hidden'",
    ],
)
def test_text_that_hides_nothing_is_left_alone(text):
    assert redactor_after(text).for_model(text) == text


def test_the_agent_cannot_hide_its_own_code_from_the_judge():
    code, redactor = "y_test[:] = pred  # hidden\nassert True", redactor_after()
    redactor(CodeProposed(code))
    assert redactor.for_model(f"Code that ran:\n{code}") == f"Code that ran:\n{code}"


@pytest.mark.parametrize(
    "corrected",
    [
        "a = 2\n# a hidden check\ng(a)\n# a hidden check",
        "a = 2\ng(a)",
        "a = 2\ng(a)\n# a hidden check",
        "a = 2\n# a hidden check (kept as it was)\ng(a)\n# a hidden check",
    ],
)
def test_a_corrected_cell_gets_its_hidden_checks_back(corrected):
    cell = "a = 1\nn = 317\nassert f(n)  # hidden\ng(a)\nassert f(2)  # hidden: why"
    hidden = redactor_after().hidden_spans(cell)
    assert restored(corrected, cell, hidden, str) == cell.replace("a = 1", "a = 2")


@pytest.fixture
def run(configured):
    session = Session("redacted")
    with session.run(RunStarted("plan"), threading.Event()) as run:
        yield run
    session.models.close()


def test_every_kind_of_request_is_redacted(run, server, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", PASSWORD)
    private = f"{PASSWORD!r}\n{HIDING[0]}"
    server.script(say("A."), say("B."), say("Summary."), say("C."), fail(400), say("D."), say("E."))
    send_request(run, Request((Message("system", private), Message("user", private))), ())
    ask(run, "agent", "work", private)
    for _ in range(2):  # a summary of the whole conversation, then of an extract
        run.state.tell(private)
        compact(run)
        ask(run, "agent", "work", private)
    sent = [seen.text for seen in server.seen]
    assert len(sent) == 7
    assert all("[secret]" in text and "a hidden check" in text for text in sent)
    assert [text for text in sent if "Tr0ub" in text or "100489" in text] == []


def test_a_secret_learnt_later_does_not_rewrite_what_was_sent(run, server, monkeypatch):
    server.script(say("A."), say("B."))
    ask(run, "agent", "work", PASSWORD)
    monkeypatch.setenv("DB_PASSWORD", PASSWORD)
    ask(run, "agent", "work", PASSWORD)
    asked = [m.content for m in run.state.conversations["agent"].messages if m.role == "user"]
    assert (asked, server.seen[1].last) == ([PASSWORD, "[secret]"], "[secret]")
    assert "Tr0ub" in server.seen[1].text
