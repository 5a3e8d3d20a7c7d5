"""nbclient's client, made to take any message and to keep the widgets of skipped cells."""

import json
import re
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import zmq
from nbclient import NotebookClient

_STATE = "application/vnd.jupyter.widget-state+json"
_STRING = re.compile(r'"(?:IPY_MODEL_|anywidget:)?([\w-]+)"')


class Client(NotebookClient):
    on_text: Callable[[str], None]  # gets the text of each display

    def process_message(self, msg: Any, cell: Any, cell_index: int) -> Any:
        content = msg["content"]
        if msg["msg_type"].startswith("comm"):
            # nbclient reads every comm as a widget's, though another may send any JSON at all.
            is_new_widget = content.get("target_name") == "jupyter.widget"
            if not (is_new_widget or content["comm_id"] in self.widget_state):
                return None
        elif text := content.get("data", {}).get("text/plain"):
            self.on_text(str(text))
        output = super().process_message(msg, cell, cell_index)
        # For an Output widget nbclient sends on the socket where it awaits the cell's reply. A send
        # can use up the socket's one signal of that reply, and reading its events restores it.
        assert self.kc
        self.kc.shell_channel.socket.get(zmq.EVENTS)
        return output

    def save_widgets(self) -> None:
        """Store this run's widgets in the notebook, with the old ones that are still shown."""
        metadata = self.nb.metadata
        old = metadata.pop("widgets", {}).get(_STATE, {})
        self.set_widgets_metadata()
        outputs = [cell.get("outputs") for cell in self.nb.cells]
        if shown := _still_shown(old.get("state", {}), outputs):
            widgets = metadata.setdefault("widgets", {_STATE: {**old, "state": {}}})
            widgets[_STATE]["state"].update(shown | widgets[_STATE]["state"])


def _still_shown(models: dict[str, Any], outputs: list[Any]) -> dict[str, Any]:
    """Select the models that the outputs name, and all that are joined to those."""
    if not models:
        return {}

    def named_in(value: Any) -> set[str]:
        return models.keys() & _STRING.findall(json.dumps(value))

    joined = defaultdict[str, set[str]](set)
    for name, model in models.items():
        for other in named_in(model):
            joined[name].add(other)
            joined[other].add(name)  # a link names its two ends, and nothing names it
    found, new = set[str](), named_in(outputs)
    while new:
        found |= new
        new = {other for name in new for other in joined[name]} - found
    return {name: model for name, model in models.items() if name in found}
