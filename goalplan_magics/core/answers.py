"""What the agent answered in one run, and what it had looked at, folded from events."""

from dataclasses import dataclass, field

from . import events
from .look import Look


@dataclass
class AnswerRecord:
    text: str = ""
    unshown: tuple[str, ...] = ()  # its numbers that no output or look showed
    looks: list[Look] = field(default_factory=list)
    saw_figure: bool = False
    is_current: bool | None = None  # of a kept one. None where there is no telling

    def follow(self, event: events.Event) -> None:
        """Take in each event of the run, from its `RunStarted` on."""
        match event:
            case events.RunStarted(replays=part, builds_on=None) if part:
                self.text, self.unshown = part.answer, part.unshown
            case events.AgentSaid(text, unshown):
                self.text, self.unshown = text, unshown
            case events.Looked("agent", look, ok=True):
                self.looks.append(look)
            case events.CodeProposed(is_checks=False):
                self.text = ""  # that reply went on to code, so it was no closing answer
            case events.CodeFinished(outcome=outcome) | events.KeptCodeFinished(outcome=outcome):
                self.saw_figure |= any(outcome.figures)
