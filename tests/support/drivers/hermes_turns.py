"""Three turns some minutes apart, each with a new agent, as hermes-agent's gateway runs them."""

import os
import time

from run_agent import AIAgent

history = []
for minute, question in enumerate(("Where is the flour?", "And the salt?", "And the tea?")):
    os.environ["TZ"] = f"{os.environ['NOON']}:{minute * 5:02}"
    time.tzset()
    agent = AIAgent(
        base_url=os.environ["OPENAI_BASE_URL"],
        api_key="placeholder",
        model="gpt-4.1",
        enabled_toolsets=["file", "todo"],
        quiet_mode=True,
    )
    history = agent.run_conversation(question, conversation_history=history)["messages"]
