"""Three conversations on deepagents, whose memory file gains a line before the last."""

from pathlib import Path

from deepagents import create_deep_agent
from deepagents.backends import FilesystemBackend

for notes in ("Likes tea.", "Likes tea.", "Likes tea.\nWorks at night."):
    Path("AGENTS.md").write_text(notes)
    agent = create_deep_agent(
        "anthropic:claude-sonnet-4-5",
        memory=["/AGENTS.md"],
        backend=FilesystemBackend(root_dir=".", virtual_mode=True),
    )
    agent.invoke({"messages": [{"role": "user", "content": "Where is the flour?"}]})
