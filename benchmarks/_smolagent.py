"""One task by smolagents' CodeAgent. It runs in that package's environment, as a script."""

import json
import sys
from contextlib import suppress
from pathlib import Path

import pandas as pd
from smolagents import CodeAgent, OpenAIServerModel

if __name__ == "__main__":
    order = json.loads(sys.argv[1])
    model = OpenAIServerModel(order["model"], api_base=order["url"], api_key="none")
    agent = CodeAgent([], model, additional_authorized_imports=["*"], max_steps=3)
    if order["table"]:
        agent.state.update(pd=pd, df=pd.read_csv(order["table"]))
    with suppress(Exception):  # what it has run so far is scored all the same
        agent.run(order["prompt"])
    pieces = [getattr(step, "code_action", None) for step in agent.memory.steps]
    Path(order["out"]).write_text(json.dumps([piece for piece in pieces if piece]))
