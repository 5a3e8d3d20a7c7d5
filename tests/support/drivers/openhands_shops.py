"""One conversation for each of three shops, on openhands-sdk."""

from openhands.sdk import LLM, Agent, AgentContext, Conversation

for shop in ("north", "south", "harbour"):
    llm = LLM(model="anthropic/claude-sonnet-4-5", api_key="placeholder", usage_id="agent")
    context = AgentContext(system_message_suffix=f"This is the {shop} shop.")
    conversation = Conversation(Agent(llm=llm, tools=[], agent_context=context), workspace=".")
    conversation.send_message(f"Where is the flour in the {shop} shop?")
    conversation.run()
