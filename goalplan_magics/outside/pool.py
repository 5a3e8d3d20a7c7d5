"""The agent that the settings name, kept from run to run, and the words for setting one up."""

import atexit
import shutil
from typing import TYPE_CHECKING

from ..core.errors import GoalPlanError, NoModel
from ..core.model import Channel
from ..core.text import Mask
from ..settings import GoalPlan, home_folder

if TYPE_CHECKING:
    from .model import OutsideModel


class AgentPool:
    """One scope's agent. Nothing else of this package is imported until there is one."""

    def __init__(self, mask: Mask) -> None:
        self._mask = mask
        self._model: OutsideModel | None = None
        self._setting = ("", "")
        atexit.register(self.close)

    def model(self, settings: GoalPlan, channel: Channel) -> "OutsideModel | None":
        """Return the agent, or None if this channel is a model's. One no longer set is ended."""
        if (setting := (settings.agent, settings.home)) != self._setting:
            self.close()
            self._setting = setting
        if not settings.agent or (channel == "judge" and settings.judge_model):
            return None
        if self._model is None:
            from .agents import agent_for
            from .model import OutsideModel

            agent = agent_for(settings.agent)
            agent.located()  # so that a missing one is neither announced nor asked about
            self._model = OutsideModel(agent, home_folder(settings) / "agent", self._mask)
        self._model.silence = settings.request_timeout
        return self._model

    def rest(self) -> None:
        if self._model:
            self._model.rest()

    def close(self) -> None:
        model, self._model = self._model, None
        if model:
            model.close()


def describe_agent(setting: str) -> str:
    """Say in a line what the setting `agent` names, or what is missing."""
    from .agents import agent_for

    try:
        agent = agent_for(setting)
        program = agent.located()[0]
    except GoalPlanError as error:
        return str(error)
    own_tools = "are off" if agent.lockdown else "may be on"
    return f"{agent.title} ({program}; its own tools {own_tools})"


def with_agents_on_path(error: NoModel) -> str:
    """Put each agent that is on PATH first among the ways to start."""
    from .agents import AGENTS

    opening, *other_ways = str(error).split("\n")
    ways = []
    for name, agent in AGENTS.items():
        choice = f'%config GoalPlan.agent = "{name}"'
        if shutil.which(agent.command[0]):
            ways += [f"# With {agent.title}, which is installed here:", choice]
        elif agent.own_program and shutil.which(agent.own_program):
            ways += [f"# With {agent.title}, once you have its adapter ({agent.install}):", choice]
    return "\n".join([opening, *ways, *other_ways])
