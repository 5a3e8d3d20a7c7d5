"""Running a goal's checks in the kernel, so that the work cannot bend them.

A check uses the imports that it had when its goal began. One that a model wrote may only read: what
it changes is put back, and it fails.
"""

import ast
import builtins
import types
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from ..analysis.effects import Outside, effects, run_with
from ..analysis.outside import must_not_repeat
from ..analysis.reach import attributes_reached, builtins_called, names_reached
from ..analysis.source import NameFlow, bound_by
from ..analysis.values import Namespace, is_imported, is_variable
from ..core import events
from ..core.history import RunHistory, RunRecord
from ..core.model import Message
from ..core.records import GoalRecord
from ..core.text import one_line
from ..core.workspace import CheckResult, Result
from ..goals.checks import claim_of, is_hidden
from ..introspection.objects import ABSENT
from ..kernel.run.execute import CheckRun
from ..kernel.run.fresh_modules import FreshModules
from ..kernel.workspace import KernelWorkspace
from ..variables import likeness
from ..variables.budgets import StopCheck
from ..variables.digests import fingerprint
from ..variables.guards import CodeGuard, Guard, TakenBack
from ..variables.reports import listed
from .caveats import Audit, Caveat, read_caveat

_WRITES_OUTSIDE = "it writes to a database or installs a package, so it was not run."
_ADVICE = "A check may only read. Make the change in your own code, and propose a check without it."


class KernelCheckRunner:
    """The core's `CheckRunner`. One follows a piece of work through pauses and retries."""

    def __init__(
        self, workspace: KernelWorkspace, history: RunHistory, stream: events.EventStream
    ) -> None:
        self._workspace, self._history, self._stream = workspace, history, stream
        self._pinned_imports = _PinnedImports(workspace.shell.user_ns, workspace.modules)
        self._run: RunRecord | None = None
        self._guard: Guard | None = None  # of the variables under `--protect`
        self._audit: Audit | None = None
        self._inherited: tuple[str, ...] = ()  # from the run that was kept
        self._replaced: set[str] = set()  # imports that the work replaced, and checks do not use
        self._model_checks: tuple[str, ...] = ()
        self._unguarded: set[str] = set()  # variables with no copy, of which the user has been told

    def for_run(self, run: RunRecord) -> "KernelCheckRunner":
        self._run = run
        self._inherited = run.replays.caveats if run.replays else self._inherited
        return self

    @contextmanager
    def watching(self, record: GoalRecord) -> Iterator[None]:
        assert self._run
        workspace, checks = self._workspace, record.goal.checks
        shell = workspace.shell
        self._adopt(record)
        if record.protected:
            self._guard = Guard(shell, record.protected)
        try:
            if self._run.replays:  # it was audited when it was kept, and has to be quick now
                yield
                return

            if self._audit is None:
                self._audit = Audit(shell.user_ns, workspace.made_up, workspace.stop.is_set)
                self._inherited += self._standing_caveats(self._run, checks)
            with self._audit.watching(self._run, record.goal, self._stream):
                yield
        finally:
            self._guard = None

    def follow(self, record: GoalRecord) -> None:
        self._adopt(record)
        if self._audit:
            self._audit.follow(record.goal)

    def _adopt(self, record: GoalRecord) -> None:
        self._model_checks = record.model_checks
        for check in record.goal.checks:
            self._pinned_imports.add(ast.parse(check))

    def _standing_caveats(self, run: RunRecord, checks: Sequence[str]) -> tuple[str, ...]:
        """Return the caveats of an earlier run on these checks, which this must not clear."""
        before = self._history.latest(
            lambda other: other is not run and other.goal and {*other.goal.goal.checks} & {*checks}
        )
        if not (before and before.goal and before.finished and self._history.still_stands(before)):
            return ()
        return tuple(before.goal.goal.caveats)

    def check(self, check: str, timeout: float) -> CheckResult:
        replaced: set[str] = set()
        if check in self._model_checks:
            # Nothing could put that back. With no namespace, a database in memory counts too.
            if must_not_repeat(check, {}):
                return CheckResult(check, False, _WRITES_OUTSIDE)
            result, reading = self._read_only(check, timeout, replaced)
        else:
            around = partial(self._pinned_imports.in_place, replaced)
            result, reading = self._workspace.check(check, timeout, around)
        reading.rebound.clear()
        if self._audit:
            self._audit.note_reading(result, reading)
        if names := ", ".join(sorted(replaced - self._replaced)):
            self._replaced |= replaced
            words = f"The checks use the {names} from when the goal began, not the new one."
            self._stream.emit(events.Notice(words, warning=True))
            if not is_hidden(check) and not (self._run and self._run.replays):
                self._stream.emit(events.Queued("agent", Message("user", words)))
        return result

    def _read_only(
        self, check: str, timeout: float, replaced: set[str]
    ) -> tuple[CheckResult, CheckRun]:
        """Run a model's check, and put back what it changes."""

        shell = self._workspace.shell
        guard = CodeGuard(shell, check, StopCheck(self._workspace.stop.is_set))

        @contextmanager
        def around() -> Iterator[None]:
            guard.begin()
            with self._pinned_imports.in_place(replaced):
                yield

        try:
            with self._workspace.watching(check) as watch:
                result, reading = self._workspace.check(check, timeout, around)
        finally:
            taken = guard.take_back()
        outside = watch.outside
        if outside.is_seen:
            words = f"The model's check {outside.in_words}, which cannot be put back."
            self._stream.emit(events.Notice(words, warning=True))
        if why := _why_refused(check, taken, outside, reading.rebound, shell.user_ns):
            return CheckResult(check, False, why), reading
        for name in sorted(taken.unknown.keys() - self._unguarded):
            self._unguarded.add(name)
            words = f"A change that the model's check makes to {name} cannot be seen or put back"
            self._stream.emit(events.Notice(f"{words}: {taken.unknown[name]}.", warning=True))
        return result, reading

    def results(self, names: Iterable[str]) -> dict[str, Result]:

        namespace, is_stopped = self._workspace.shell.user_ns, self._workspace.stop.is_set
        variables = (name for name in names if is_variable(name, namespace))
        return {name: likeness.Result(namespace[name], is_stopped) for name in variables}

    def put_back(self) -> list[str]:
        names = self._guard.put_back() if self._guard else []
        if names and self._audit:
            self._audit.expire()
        return names

    def changed_inputs(self) -> list[str]:
        return list(dict.fromkeys(caveat.name for caveat in self._caveats() if caveat.name))

    def caveats(self, may_change: Collection[str] = ()) -> list[str]:
        standing = (caveat for caveat in self._caveats() if not caveat.is_excused(may_change))
        return list(dict.fromkeys(caveat.sentence for caveat in standing))

    def _caveats(self) -> list[Caveat]:
        found = self._audit.caveats(self._replaced) if self._audit else []
        return [*map(read_caveat, self._inherited), *found]


# What a model's check changed.


def _why_refused(
    check: str,
    taken: TakenBack,
    outside: Outside,
    rebound: Mapping[str, object],
    namespace: Namespace,
) -> str:
    """Say what a model's check changed, if anything. `rebound` are the variables that it hid."""
    tree = ast.parse(check)
    lost = taken.still_changed | _surely_altered(tree, taken.unknown, namespace)
    changed = (taken.changed | _replaced(tree, rebound, namespace)) - lost.keys()
    said = [f"changes {listed(sorted(changed))}, which was put back"] if changed else []
    said += [f"changes {name}, which could not be put back ({lost[name]})" for name in sorted(lost)]
    if outside.is_seen:
        said.append(f"{outside.kinds}, which could not be put back")
    if not said:
        return ""
    claim = one_line(claim_of(check), 60)
    return f"the check of {claim} {', and '.join(said)}. {_ADVICE}"


def _replaced(tree: ast.AST, rebound: Mapping[str, object], namespace: Namespace) -> set[str]:
    """Name the variables that a check deleted or gave another value."""
    borrowed = _borrowed(tree) - NameFlow(tree).needed
    return {
        name
        for name, value in rebound.items()
        if name not in borrowed and not name.startswith("__") and name != "_"
        if value is ABSENT or not fingerprint(value).is_same(fingerprint(namespace.get(name)))
    }


def _borrowed(tree: ast.AST) -> set[str]:
    """Name what an import, a loop or the like binds, which is no attempt to change a variable."""
    binders: list[ast.AST] = []
    for node in ast.walk(tree):
        match node:
            case ast.For(target) | ast.withitem(_, ast.expr() as target):
                binders += ast.walk(target)
            case ast.alias() | ast.ExceptHandler():
                binders.append(node)
    return {name for node in binders for name in bound_by(node)}


def _surely_altered(
    tree: ast.Module, unknown: dict[str, str], namespace: Namespace
) -> dict[str, str]:
    """Pick from the variables that have no copy those that the check's text shows it to change."""
    if not unknown:
        return {}
    nodes = [node for statement in tree.body for node in run_with(statement)]
    # A cursor or a file is an iterator too, and is not used up by reading an attribute.
    owners = {node.value for node in nodes if isinstance(node, ast.Attribute)}
    found = (effects("", [node], namespace) for node in nodes if node not in owners)
    altered = {name for each in found if not each.calls_unknown for name in each.alters}
    return {name: why for name, why in unknown.items() if name in altered}


# Pinned imports.


class _PinnedImports:
    """The imported functions, modules and builtins that the checks had when their goal began."""

    def __init__(self, namespace: dict[str, Any], modules: FreshModules) -> None:
        self._namespace, self._modules = namespace, modules
        self._names: dict[str, Any] = {}  # `ABSENT` for a builtin, which no variable may hide
        self._attributes: dict[tuple[int, str], tuple[Any, Any]] = {}  # each with its owner
        self._code: dict[types.FunctionType, types.CodeType] = {}

    def add(self, check: ast.AST) -> None:
        """Pin what this check uses, unless it is pinned already."""
        namespace = self._namespace
        unhidden = builtins_called(check, namespace)
        for name in names_reached(check, namespace):
            if name in namespace and is_imported(namespace[name], namespace):
                self._pin_code(self._names.setdefault(name, namespace[name]))
        for name in unhidden:
            self._names.setdefault(name, ABSENT)
        reached = [*attributes_reached(check, namespace), *((builtins, n) for n in unhidden)]
        for owner, name in reached:
            value = vars(owner).get(name)
            if callable(value) or isinstance(value, types.ModuleType):
                self._attributes.setdefault((id(owner), name), (owner, value))
                self._pin_code(value)

    @contextmanager
    def in_place(self, replaced: set[str]) -> Iterator[None]:
        """Put the pinned values back for a while, and add to `replaced` the names that needed it.

        They go in the namespace itself, as the notebook's own functions look there.
        """
        self._renew()
        with ExitStack() as restore:
            for name, pinned in self._names.items():
                now = self._namespace.get(name, ABSENT)
                if _is_replaced(pinned, now):
                    replaced.add(name)
                    restore.callback(_bind, self._namespace, name, now)
                    _bind(self._namespace, name, pinned)
            for (_, name), (owner, pinned) in self._attributes.items():
                now = vars(owner).get(name, pinned)
                if _is_replaced(pinned, now):
                    replaced.add(f"{owner.__name__}.{name}")
                    restore.callback(setattr, owner, name, now)
                    setattr(owner, name, pinned)
            for function, code in self._code.items():
                # autoreload also swaps code, for some from the same file or from "<string>".
                if function.__code__.co_filename not in (code.co_filename, "<string>"):
                    replaced.add(function.__name__)
                    restore.callback(setattr, function, "__code__", function.__code__)
                    function.__code__ = code
            yield

    def _renew(self) -> None:
        """Pin what a module's file defines now, in place of what it defined before."""
        for name, pinned in self._names.items():
            self._names[name] = self._modules.current(pinned)
            self._pin_code(self._names[name])
        for key, (owner, _) in list(self._attributes.items()):
            if (members := self._modules.members(owner)) is None:
                continue
            if key[1] in members:
                self._attributes[key] = owner, members[key[1]]
                self._pin_code(members[key[1]])
            else:
                del self._attributes[key]

    def _pin_code(self, value: object) -> None:
        if type(value) is types.FunctionType:
            self._code.setdefault(value, value.__code__)


def _is_replaced(pinned: Any, now: Any) -> bool:
    """Whether it is another thing now. A reload is not, as mending its file may be the goal."""
    if now is pinned:
        return False
    if type(now) is not type(pinned) or not isinstance(now, type | types.FunctionType):
        return True
    same_name = (now.__module__, now.__qualname__) == (pinned.__module__, pinned.__qualname__)
    return not same_name or getattr(now, "__globals__", 0) is not getattr(pinned, "__globals__", 0)


def _bind(namespace: dict[str, Any], name: str, value: object) -> None:
    if value is ABSENT:
        namespace.pop(name, None)
    else:
        namespace[name] = value
