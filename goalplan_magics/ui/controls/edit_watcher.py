"""Learning that the user has edited the running cell, where there is no labextension to ask.

The page writes a kept cell over whatever its editor holds, and no message tells a kernel of an
edit. So a hidden widget compares the editor with the source, and presses a hidden button.
"""

import html
from typing import Any

import ipywidgets

from ...kernel.frontend.user_input import ClickReceiver
from ..screen import Screen

# A long cell's editor draws only the lines in sight, with gaps. There, any typing counts.
_WATCH = """\
let ticks = 0;
const timer = setInterval(() => {
  const cell = this.isConnected && this.closest('.jp-Cell, .code_cell');
  if (!cell) return ++ticks > 40 && clearInterval(timer);
  const editor = cell.querySelector('.cm-content, .CodeMirror');
  const tell = () => {
    clearInterval(timer);
    if (this.isConnected) cell.querySelector('.gp-edited').click();
  };
  if (!editor) return;
  if (!this.listens) editor.addEventListener('beforeinput', (this.listens = tell), { once: true });
  const shown = (editor.CodeMirror?.getValue() ?? editor.textContent).replace(/\\s/g, '');
  const isWhole = shown && !editor.querySelector('.cm-gap, .cm-specialChar, .gp-fold');
  if (isWhole && shown !== this.dataset.source.replace(/\\s/g, '')) tell();
}, 50);"""


def edit_watcher(screen: Screen, click_receiver: ClickReceiver) -> list[Any]:
    def note_edit(_: str) -> None:
        screen.was_edited = True

    if screen.from_button:  # which writes to no cell
        return []
    signal = ipywidgets.Button().add_class("gp-edited")
    click_receiver.watch(signal, note_edit)
    source, script = html.escape(screen.source), html.escape(_WATCH)
    return [
        ipywidgets.HTML(f'<img src="data:," data-source="{source}" onerror="{script}">'),
        signal,
    ]
