"""Outside agents, such as Claude Code, doing the work of a model. See docs/agents.md."""
