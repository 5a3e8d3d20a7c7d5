"""The HTML and style sheets around each output, so that it also reads saved, untrusted or exported.

JupyterLab's HTML export keeps a dozen tags and the attribute `class`, and prints any other tag as
text. So we use those tags where we can. Any other output is hidden there, and its plain text shown.
"""

import os
import re
import sys
from functools import cache
from html import escape
from pathlib import Path

from .markup import visible

# JupyterLab's style sheet, which its export includes, hides this class. A `style` attribute
# shows it again, everywhere but in the export, which drops the attribute.
_HIDDEN = "jp-LastModified-hidden"
# That sheet gives this one `display: flex`, which holds where our own sheet is taken out.
SIDE_BY_SIDE = "lm-MenuBar-content"
_NOT_EXPORTED = re.compile(
    r"<(?!/?(?:div|span|pre|code|strong|em|ul|ol|li|blockquote|table|tr|td)\b)"
    r"|<ol[^>]* start=\"(?!1\")"
)
_PLAINER = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"<p>", '<div class="gp-p">'),
        (r"<h([1-6])>", r'<div class="gp-h" role="heading" aria-level="\1"><strong>'),
        (r"</h[1-6]>", "</strong></div>"),
        (r"</p>", "</div>"),
        (r"<br ?/?>\n?", "<div></div>"),
        (r"<hr ?/?>", '<div class="gp-part"></div>'),
        (r"</?t(?:head|body)>", ""),
        (r"<th\b([^>]*)>", r'<td role="columnheader"\1><strong>'),
        (r"</th>", "</strong></td>"),
        # An export gives a fixed-width font to `code` alone.
        (r"<pre([^>]*)>\n?(?:<code[^>]*>)?", r"<pre\1><code>"),
        (r"(?:</code>)?</pre>", "</code></pre>"),
    )
]
_THIS_KERNEL = f"gp-kernel-{os.urandom(4).hex()}"

# Part of the widget that a run shows for as long as it is in progress.
AT_WORK = (
    f"<style>body:has(.gp-at-work:not(.jupyter-widgets-disconnected)) .{_THIS_KERNEL} "
    "{ --gp-at-work: inline; --gp-not-at-work: none; }</style>"
)


def framed(html: str, text: str | None = None) -> str:
    """Wrap HTML for an output, which has `text`, or else for a widget, which is never exported."""
    if not html:
        return ""
    if text is not None:
        html = _exportable(html, text)
    # The two classes keep MathJax from reading "$5 to $10" as maths.
    return f'<div class="gp tex2jax_ignore mathjax_ignore">{html}</div>'


def _exportable(html: str, text: str) -> str:
    """Rewrite HTML in the tags that an export keeps, or else have the export show its text."""
    plainer = html
    for pattern, replacement in _PLAINER:
        plainer = pattern.sub(replacement, plainer)
    if not _NOT_EXPORTED.search(plainer):
        return plainer
    shown = f'<div class="{_HIDDEN}" style="display: block">{html}</div>'
    if not text:
        return shown
    return f'{shown}<pre style="display: none"><code>{escape(visible(text))}</code></pre>'


def unexported(style: str) -> str:
    """Wrap a style sheet so that an export does not print it."""
    return f'<div class="gp-style {_HIDDEN}">{style}</div>'


def while_running(word_html: str) -> str:
    """Show a word only while this kernel is at work, and "unfinished" otherwise.

    A card that is saved during a run, or outlives its kernel, cannot be redrawn to say so.
    """
    return (
        f'<span class="{_THIS_KERNEL}"><span class="gp-if-at-work {_HIDDEN}" style="display: none">'
        f'{word_html}</span><span class="gp-unless-at-work">unfinished</span></span>'
    )


# So that it outlasts its cell, which may be cleared, deleted or scrolled out of the page.
_COPY_TO_HEAD = (
    '<img src="data:," alt="" style="display: none" '
    'onerror="document.head.append(this.previousSibling.cloneNode(true))">'
)


@cache
def stylesheet(name: str) -> str:
    css = (Path(__file__).parent / "css" / name).read_text(encoding="utf-8")
    return f"<style>{' '.join(css.split())}</style>"


class Styles:
    """Chooses a run's style sheet. The whole one in each cell would fill the notebook."""

    def __init__(self) -> None:
        self._holders: dict[str, str] = {}  # for each page, the cell that has the whole sheet

    def for_run(self, page: str, cell: str) -> str:
        if "google.colab" in sys.modules:  # which shows each cell's outputs in a frame of their own
            return unexported(stylesheet("cards.css"))
        is_holder = page not in self._holders or (cell and self._holders[page] == cell)
        self._holders.setdefault(page, cell)
        whole = stylesheet("cards.css") + _COPY_TO_HEAD
        return unexported(whole if is_holder else stylesheet("essential.css"))
