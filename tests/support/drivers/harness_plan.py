"""Three turns with an agent that keeps a plan, on pydantic-ai-harness."""

from pydantic_ai import Agent
from pydantic_ai_harness.planning import InMemoryPlanStore, Planning

rules = "".join(f"Shelf {n} is counted on day {n % 7} of the week.\n" for n in range(200))
agent = Agent(
    "anthropic:claude-sonnet-4-5",
    instructions=rules,
    model_settings={"anthropic_cache_instructions": True},
    capabilities=[Planning(store=InMemoryPlanStore())],
)
history = []
for question in ("Plan the count.", "Where is the flour?", "And the salt?"):
    history = agent.run_sync(question, message_history=history).all_messages()
