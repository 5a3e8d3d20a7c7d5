"""Logs of made-up conversations, with the counts of a simulated cache."""

from goalplan_magics.cache.log import LogWriter
from goalplan_magics.cache.recording import Call
from support.caches import REPLY, PrefixCache

RULES = "Answer from the stock list, and name the shelf. " * 30


def write_log(path, openings):
    """Write one conversation, whose system prompt starts with the next opening on each turn."""
    writer, cache, history = LogWriter(path), PrefixCache(), []
    for turn, opening in enumerate(openings):
        history.append({"role": "user", "content": f"Where is box {turn}?"})
        system = {"role": "system", "content": f"{opening}\n{RULES}"}
        body = {"model": "m", "messages": [system, *history]}
        prompt, cached, _ = cache.count(body)
        usage = {"prompt_tokens": prompt, "prompt_tokens_details": {"cached_tokens": cached}}
        reply = {"usage": usage | {"completion_tokens": 10}}
        writer.record(Call("shop", "llama.cpp", "chat", 1e9 + turn, 0.5, 0.1, body, reply, REPLY))
        history.append({"role": "assistant", "content": REPLY})
    writer.close({})
    return path
