"""The three laws of the record, held through random sequences of all that a user can do.

1. Restart and Run All gives the live kernel's variables, and runs each statement once.
   Where it cannot, the cell names the statement, and is not green.
2. Kept code leaves a cell only when the user asks.
3. What a card tells the user to do works, after a restart or a shutdown too.
"""

import re
import sys
from dataclasses import dataclass, field
from itertools import count

import pytest
from hypothesis import Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from support.replies import call, code, fail, say, verdict

START = "x, log, divisors = 1, [], {}"
VALUES = "x, log"
FLAG = "values may differ"
PLAN = "1. Begin.\n2. Finish."
CHECK = "\n\nDone when:\n```python\nassert {}\n```"
# Each statement has a number of its own, and shows in the values if it is lost, moved or repeated.
STATEMENT = "x = (x * 3 + {n} // divisors.get({n}, 1)) % 99991\nlog.append({n})"
KEPT = re.compile(r"(?m)^log\.append\((\d+)\)$")

ENDINGS = st.sampled_from(["error", "done", "question", "idle", "silence", "done"])
# The pieces that the model sends, each of which may raise half-way, and how its turn ends.
TURNS = st.tuples(st.lists(st.booleans(), min_size=1, max_size=2), ENDINGS)
WAYS = st.sampled_from(["new cell", "button", "same cell"])
YES = st.sampled_from([True, True, False])
DEATHS = st.sampled_from(["restart", "shutdown"])


@dataclass
class Work:
    """A question, a plan or a goal that is not finished."""

    kind: str
    name: str
    cells: list = field(default_factory=list)
    state: str = "paused"  # or: planned, asked, planner asked, out of turns
    plan: str = ""


def when(*states, kinds=("ask", "plan", "goal")):
    def holds(self):
        work = self.work
        return not self.book.is_waiting and work and work.state in states and work.kind in kinds

    return precondition(holds)


# Moves that are always possible would crowd out the rest, so they wait for new work.
after_work = precondition(lambda self: not self.book.is_waiting and self.has_new_work)
no_open_work = precondition(lambda self: not self.book.is_waiting and not self.work)
waiting = precondition(lambda self: self.book.is_waiting)
at_allow = precondition(lambda self: self.book.is_waiting and not self.is_model_silent())


class Laws(RuleBasedStateMachine):
    def __init__(self, open_notebook, server):
        super().__init__()
        self.open_notebook, self.server, self.book = open_notebook, server, None
        self.numbers, self.work, self.ending = count(1), None, ""
        self.kept = {}  # by cell: the numbers of its statements
        self.last_finished = None  # with the values from before it, while it can be undone
        self.may_flag = False  # a cell ran between two runs of one cell
        self.left_unfinished = []  # cells, which Run All may fail at
        self.has_new_work = False
        self.edited_at = 0  # how many requests there had been
        self.undone = []  # cells
        self.followed = set()  # hints

    @initialize(labextension=st.booleans())
    def open(self, labextension):
        self.server.clear()
        self.server.otherwise = lambda seen: verdict(True) if seen.is_judge else fail(400)
        self.labextension = labextension
        self.book = self.open_notebook(labextension, GOALPLAN_TURNS="1")
        self.book.is_model_silent = self.is_model_silent
        self.start = self.book.ok(START)

    def teardown(self):
        try:
            if self.book and not sys.exception():
                if self.book.is_waiting:
                    self.stop()
                self.restart_and_run_all("restart")
                self.kept_code_stays()
        finally:
            if self.book:
                self.book.kernel.kill()

    # The model.

    def statement(self):
        return STATEMENT.format(n=next(self.numbers))

    def script(self, turn):
        raising, self.ending = turn
        name, is_plan = self.work.name, self.work.kind == "plan"
        step = {"step": 1} if is_plan else {}
        replies = [code(self.statement() + "\nnope" * raises, **step) for raises in raising]
        last = "# step 1\n" * is_plan + f"{self.statement()}\n# step 2\n{name} = True"
        replies += {
            "done": [code(last), say("Done.")],
            "error": [fail(400)],
            "question": [call("ask_user", question=f"Which way for {name}?")],
            "idle": [say("I will go on later.")],  # which ends a goal of one turn
            "silence": [say("", silent=True)],
        }[self.ending]
        self.server.agent.clear()
        self.server.script(*replies)

    def is_model_silent(self):
        return self.ending == "silence" and not self.server.agent

    # What the user sees.

    @property
    def values(self):
        return self.book.kernel.value(VALUES)

    def after_run(self):
        """Note how the work stands, and do what its card says."""
        if self.book.is_waiting:
            return
        work, ending = self.work, "" if self.server.agent else self.ending
        self.server.agent.clear()
        self.ending, self.has_new_work = "", True
        work.cells += [c for c in self.book.cells[self.first_index :] if self.is_new_work(c)]
        work.cells += self.follow_hints()
        if ending == "done" or (work.kind == "ask" and ending in ("idle", "question")):
            assert ending != "done" or self.book.kernel.value(work.name)
            self.last_finished, self.work = work, None
        elif ending == "idle" and work.kind == "goal":
            work.state = "out of turns"
        else:
            work.state = "asked" if ending == "question" else "paused"

    def is_new_work(self, cell):
        is_ours = re.match("(%+|# goalplan: )(go|goal|ask|resume|retry)\\b", cell.source)
        return is_ours and cell not in self.work.cells

    def follow_hints(self):
        """Returns the cells that it ran to keep a button's work."""
        ran = []
        for cell in list(self.book.cells):
            hints = re.findall("Run the cell again to keep|Run %go in a new cell", cell.text)
            if hints and (key := (cell.last.id, len(hints))) not in self.followed:
                self.followed.add(key)
                values, requests = self.values, len(self.server.seen)
                kept = self.book.new("%go") if "%go" in hints[-1] else self.book.run(cell)
                assert (self.values, len(self.server.seen)) == (values, requests), kept.text
                assert kept.last.status == "ok", kept.text
                ran.append(kept)
        return ran

    def begin(self, kind):
        self.work, self.last_finished = Work(kind, f"done_{next(self.numbers)}"), None
        self.first_index, self.values_before = len(self.book.cells), self.values
        self.has_died = self.was_interleaved = False
        return self.work

    # The moves.

    @after_work
    @rule()
    def own_cell(self):
        self.book.ok(self.statement())
        self.last_finished, self.was_interleaved, self.has_new_work = None, True, False

    @no_open_work
    @rule(turn=TURNS, yes=YES)
    def ask(self, turn, yes):
        name = self.begin("ask").name
        self.script(turn)
        self.book.new(f"%ask {'--yes ' * yes}what of {name}?")
        self.after_run()

    @no_open_work
    @rule(turn=TURNS, yes=YES, has_words=st.booleans())
    def goal(self, turn, yes, has_words):
        name = self.begin("goal").name
        self.script(turn)
        words = "Work on it\n" * has_words  # the same for every goal
        self.book.new(f"%%goal --turns 1{' --yes' * yes}\n{words}assert {name}")
        self.after_run()

    @no_open_work
    @rule(asks=st.booleans(), has_check=st.booleans())
    def plan(self, asks, has_check):
        work = self.begin("plan")
        work.plan = PLAN + CHECK.format(work.name) * has_check
        self.server.script(call("ask_user", question="Which year?") if asks else say(work.plan))
        self.book.new(f"%plan reach {work.name}")
        work.state = "planner asked" if asks else "planned"
        if not asks:  # whatever was rejected or finished before, this is no revision of it
            assert self.pending_task == f"reach {work.name}"

    @property
    def pending_task(self):
        return self.book.kernel.value(
            "getattr(gp.get_pending_plan(gp.current_scope()), 'task', None)"
        )

    @when("planner asked")
    @rule(death=st.none() | DEATHS)
    def answer_the_planner(self, death):
        if death:
            self.die_and_run(self.book.cells[: self.first_index], death)
            for cell in self.book.cells[self.first_index + 1 :]:
                self.book.run(cell)
        self.server.script(say(self.work.plan))
        assert self.book.new("%plan the year 2025").last.status == "ok"
        assert "Which year?" in self.server.seen[-1].text
        assert all(words in self.pending_task for words in (self.work.name, "2025"))
        self.work.state = "planned"

    @when("planned", "paused", kinds=["plan"])
    @rule()
    def revise(self):
        self.server.script(say(f"Version {next(self.numbers)}:\n\n{self.work.plan}"))
        assert self.book.new(f"%plan and mind {next(self.numbers)}").last.status == "ok"
        self.work.state = "planned"

    @when("planned", "paused", kinds=["plan"])
    @precondition(lambda self: self.edited_at != len(self.server.seen))
    @rule()
    def edit(self):
        self.edited_at = len(self.server.seen)
        self.show_plan()
        self.book.click("Edit")
        self.book.type(f"Edit {next(self.numbers)}:\n\n{self.work.plan}")
        self.book.click("Save")

    @when("planned", "paused", kinds=["plan"])
    @rule()
    def reject(self):
        self.show_plan()
        self.book.click("Reject")
        self.leave()
        self.has_new_work = True

    def show_plan(self):
        if not self.book.kernel.offers("Reject"):
            self.book.kernel.ok("%plan", live=True)

    def leave(self):
        self.left_unfinished += self.work.cells
        self.work = None

    @when("planned", kinds=["plan"])
    @rule(turn=TURNS, yes=YES, by_button=st.booleans())
    def go(self, turn, yes, by_button):
        self.script(turn)
        # The labextension's Approve runs a `%go` cell.
        if by_button and not self.labextension and self.book.kernel.offers("Approve"):
            self.script((turn[0], "done"))
            self.book.click("Approve")
            while self.book.is_waiting:
                self.book.click("Allow")
        else:
            self.book.new("%go" + " --yes" * yes)
        self.after_run()

    @at_allow
    @rule()
    def allow(self):
        self.book.click("Allow")
        self.after_run()

    @at_allow
    @rule()
    def deny(self):
        self.ending = ""
        self.book.click("Deny")
        self.after_run()

    @waiting
    @rule()
    def stop(self):
        self.ending = ""
        self.book.stop()
        self.after_run()

    @when("paused", "asked", "out of turns")
    @rule(turn=TURNS, yes=YES, way=WAYS)
    def go_on(self, turn, yes, way):
        """Resume, retry or answer, as the card says."""
        book, work, flag = self.book, self.work, " --yes" * yes
        answer = f"way {next(self.numbers)}" if work.state == "asked" else ""
        word = "retry" if work.state == "out of turns" else "resume"
        button = {"ask": "Send", "plan": "Send", "goal": word.title()}[work.kind]
        last = max(work.cells, key=book.cells.index)
        self.script(turn)
        requests = len(self.server.agent_requests)
        if way == "button" and book.kernel.offers(button) and not answer:
            self.may_flag |= self.was_interleaved and not self.labextension
            book.click(button)
        elif work.kind == "ask" and not book.kernel.offers("Send"):  # it was in another kernel
            self.may_flag |= self.was_interleaved
            book.click("Repair") if last.source[0] == "#" else book.run(last)
        elif way == "same cell" and last is book.cells[-1] and last.source[0] == "%" and not answer:
            if last.source.startswith("%goal re"):
                last.source = f"%goal {word} {self.id_on_card(last)}{flag}"
            book.run(last)
        elif work.kind == "goal":
            book.new(f"%goal {word} {self.id_on_card(last)}{flag} {answer}")
        else:
            book.new(f"%go{flag} {answer}" if work.kind == "plan" else f"%ask{flag} go on")
        sent = self.server.agent_requests[requests:]
        assert sent, book.cells[-1].text
        assert answer in sent[0].text
        assert not answer or f"Which way for {work.name}?" in sent[0].text
        self.after_run()

    def id_on_card(self, cell):
        """It is needed only where another goal has asked the model since."""
        is_needed = any(left.source[0] == "%" for left in self.left_unfinished)
        return re.findall(r"; (g-\w+)", cell.text)[-1] if is_needed else ""

    @when("paused", "asked", "out of turns", kinds=["goal"])
    @rule()
    def leave_the_goal(self):
        self.leave()

    @precondition(lambda self: (self.work and self.work.cells) or self.book.is_waiting)
    @rule(death=DEATHS, turn=TURNS, yes=YES, way=WAYS)
    def die_and_go_on(self, death, turn, yes, way):
        """A kill, at Allow or in a request too. The user runs the cells above, and goes on."""
        book, work = self.book, self.work
        if book.is_waiting:
            work.cells += [c for c in book.cells[self.first_index :] if self.is_new_work(c)]
            work.state, self.ending = "paused", ""
            self.server.agent.clear()
        if self.was_interleaved or work.state == "planned" or work.kind == "ask":
            self.die_and_run(book.cells, death)
            self.reread_state()
            return
        self.die_and_run(book.cells[: self.first_index], death)
        # None of this work's cells has run here, so any button is that of a goal left above.
        self.go_on(turn, yes, "new cell" if way == "button" else way)

    def die_and_run(self, cells, death):
        """Returns the cells that failed."""
        self.book.restart(shut_down=death == "shutdown")
        self.last_finished, self.has_died, failed = None, True, []
        open_cells = [*self.left_unfinished, *(self.work.cells if self.work else ())]
        if self.work and self.work.state == "planner asked":
            open_cells.append(self.book.cells[self.first_index])
        for cell in list(cells):
            requests = len(self.server.seen)
            self.book.run(cell)
            assert not self.book.is_waiting, cell.text
            if cell.last.status != "ok" or len(self.server.seen) > requests:
                assert cell in open_cells, f"{cell.source}\n{cell.text}"
                failed.append(cell)
        return failed

    def reread_state(self):
        if self.work and self.work.state in ("asked", "out of turns"):
            self.work.state = "paused"

    @after_work
    @precondition(lambda self: self.is_past_planning)
    @rule(death=DEATHS)
    def restart_and_run_all(self, death):
        live, self.has_new_work = self.values, False
        self.die_and_run(self.book.cells, death)
        self.reread_state()
        flagged = [cell for cell in self.book.cells if FLAG in cell.source + cell.text]
        sources = "\n\n".join(cell.source for cell in self.book.cells)
        assert self.may_flag or not flagged, sources
        assert self.values == live or flagged, sources
        assert sorted(self.values[1]) == sorted(live[1]), sources
        assert not any("gp-card gp-good" in cell.last.html for cell in flagged)
        if not (self.work and self.work.kind == "plan"):
            assert self.pending_task is None

    @property
    def is_past_planning(self):
        return not (self.work and self.work.state == "planner asked")

    can_take_back = precondition(
        lambda self: (
            self.last_finished
            and not (self.book.is_waiting or self.has_died or self.was_interleaved)
        )
    )

    @can_take_back
    @rule(by_button=st.booleans(), deletes=st.booleans())
    def undo(self, by_button, deletes):
        work, self.last_finished = self.last_finished, None
        if by_button and self.book.kernel.offers("Undo"):
            self.book.click("Undo")
        else:
            assert self.book.new("%goalplan undo").last.status == "ok"
        assert self.values == self.values_before
        for cell in dict.fromkeys(work.cells):
            self.undone.append(cell)
        if deletes:
            del self.book.cells[self.first_index : self.book.cells.index(work.cells[-1]) + 1]
        elif work.kind == "plan":
            self.book.kernel.ok("%plan --clear")

    @can_take_back
    @rule(is_equal=st.booleans())
    def tidy(self, is_equal):
        book, values, work = self.book, self.values, self.last_finished
        if not book.kernel.offers("Tidy"):
            return
        numbers = values[1][len(self.values_before[1]) :]
        lines = [STATEMENT.format(n=n) for n in numbers[not is_equal :]]
        rewrite = say("```python\n" + "\n".join([*lines, f"{work.name} = True"]) + "\n```")
        self.server.script(rewrite, rewrite)
        book.click("Tidy")
        while book.is_waiting:
            book.click("Allow")
        self.server.agent.clear()
        assert self.values == values
        self.follow_hints()

    @precondition(lambda self: not (self.book.is_waiting or self.work) and self.repairable)
    @rule(reply=st.sampled_from(["talks", "looks", "edits", "error", "mends"]), death=DEATHS)
    def repair(self, reply, death):
        """New data breaks the last statement that the last cell keeps."""
        book, cell = self.book, self.book.cells[-1]
        number, source = self.kept[cell][-1], cell.source
        self.start.edit("divisors = 1, [], {", f"divisors = 1, [], {{{number}: 0, ")
        self.die_and_run(book.cells[:-1], death)
        assert book.run(cell).last.error_name == "ZeroDivisionError"
        rest = source.partition(f"log.append({number})")[2]
        names = re.findall(r"(?m)^done_\d+ = True$", rest)
        mended = "\n".join([f"x = (x * 3 + {number}) % 99991\nlog.append({number})", *names])
        self.server.script(
            *{
                "talks": [say("The divisor is zero.")],
                "looks": [code("print(divisors)"), say("The divisor is zero.")],
                "edits": [call("edit_cell", id=self.start.id, source=START), say("Proposed.")],
                "error": [code("print(divisors)"), fail(400)],
                "mends": [code(mended, step=2), say("Step 1: done\nMended.")],
            }[reply]
        )
        book.click("Repair")
        while book.is_waiting:
            book.click("Allow")
        self.server.agent.clear()
        self.follow_hints()
        if reply == "mends":
            assert f"divisors.get({number}," not in cell.source, cell.text
        else:
            assert cell.source == source
            self.start.edit(f"{number}: 0, ", "")
            self.die_and_run(book.cells, death)

    @property
    def repairable(self):
        cell = self.book.cells[-1]
        numbers = self.kept.get(cell) if cell.source.startswith("# goalplan") else None
        is_whole = cell not in (*self.left_unfinished, *self.undone)
        return numbers and is_whole and f"divisors.get({numbers[-1]}," in cell.source

    @invariant()
    def kept_code_stays(self):
        seen = []
        for cell in self.book.cells:
            numbers = list(map(int, KEPT.findall(cell.source)))
            if cell not in self.undone:
                assert set(self.kept.get(cell, ())) <= set(numbers), cell.source
            self.kept[cell] = numbers
            seen += numbers
        assert len(seen) == len(set(seen)), "a statement is in two cells"


def hold_the_laws(open_notebook, server, number, sequences):
    rules = settings(max_examples=sequences, stateful_step_count=15, phases=[Phase.generate])
    machine = seed(number)(lambda: Laws(open_notebook, server))
    run_state_machine_as_test(machine, settings=rules)


def test_the_laws_hold(open_notebook, server):
    hold_the_laws(open_notebook, server, 0, 4)


PAUSES, FINISHES = {"turn": ([False], "error"), "yes": True}, {"turn": ([], "done"), "yes": True}
PLANS = ("plan", {"asks": False, "has_check": False})
# The shortest sequences that have broken a law, so that no seed has to find them again.
BROKEN_BEFORE = {
    "a resume after a shutdown": [
        ("goal", PAUSES | {"has_words": True}),
        ("die_and_go_on", FINISHES | {"death": "shutdown", "way": "new cell"}),
    ],
    "advice that was followed, under a folded run": [
        ("goal", {"turn": ([False], "silence"), "yes": True, "has_words": True}),
        ("stop", {}),
        ("own_cell", {}),
        ("go_on", {"turn": ([True, False], "done"), "yes": False, "way": "button"}),
        ("ask", FINISHES),
    ],
    "a revision after a pause": [
        PLANS,
        ("go", PAUSES | {"by_button": False}),
        ("revise", {}),
        ("go", FINISHES | {"by_button": False}),
    ],
    "an edit after a pause": [PLANS, ("go", PAUSES | {"by_button": False}), ("edit", {})],
    "a plan that one above displaces": [
        PLANS,
        ("go", FINISHES | {"by_button": False}),
        PLANS,
        ("go", PAUSES | {"by_button": False}),
        ("die_and_go_on", FINISHES | {"death": "restart", "way": "new cell"}),
    ],
    "a repair that only talks": [
        ("ask", FINISHES),
        ("repair", {"reply": "talks", "death": "restart"}),
    ],
    "an undo whose cell is deleted": [
        ("ask", FINISHES),
        ("ask", FINISHES),
        ("undo", {"by_button": False, "deletes": True}),
    ],
    "a rejection": [PLANS, ("reject", {})],
    "a rejection after a pause": [
        PLANS,
        ("go", PAUSES | {"by_button": False}),
        ("reject", {}),
        PLANS,
    ],
}


@pytest.mark.parametrize("labextension", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", BROKEN_BEFORE)
def test_the_laws_hold_where_they_were_broken(open_notebook, server, name, labextension):
    machine = Laws(open_notebook, server)
    machine.open(labextension)
    for move, arguments in BROKEN_BEFORE[name]:
        getattr(machine, move)(**arguments)
        machine.kept_code_stays()
    machine.teardown()


@pytest.mark.slow
@pytest.mark.parametrize("number", range(1, 11))
def test_the_laws_hold_for_200_sequences(open_notebook, server, number):
    hold_the_laws(open_notebook, server, number, 21)  # the first of each is the simplest there is
