"""The three wire formats: Chat Completions, Responses and Messages."""
