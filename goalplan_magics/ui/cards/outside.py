"""What is said under a piece of code that reached outside the kernel."""

from ...analysis.outside import outside_of
from ...core.ran import Ran


def said_of_outside(ran: Ran) -> str:
    """Say what is not repeated, and what could not be watched. Empty if there is neither."""
    sentences = []
    if ran.once:
        done = outside_of((ran.statements[position] for position in sorted(ran.once)), {})
        why = f"it {done.in_words}. That" if done.is_seen else "it"
        sentences.append(
            f"Run once: {why} is kept as a comment, and a rerun does not repeat it. "
            "Uncomment it there if it should."
        )
    if any(warning.kind == "uncommitted" for warning in ran.warnings):
        sentences.append("It is not committed yet.")
    if not ran.outside.is_checked:
        sentences.append(
            "The folder is too large to watch: files that this code does not name are not checked."
        )
    return " ".join(sentences)
