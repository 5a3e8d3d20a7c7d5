"""Hearing from the user while a cell runs: clicks, other comm messages, and the keyboard.

A busy kernel only queues a page's messages, so we take ours from its socket. That is our only use
of pyzmq's private `_recv_callback`. Without it, questions go to `input()`.
"""

import base64
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

from ..patching import patched

Json = dict[str, Any]
Watcher = Callable[[Json, str], None]  # gets a comm message's data, and the page that sent it
OnPage = Callable[[str], object]

_WIDGET_CONTROL = "jupyter.widget.control"
_READ_EVERY_SECONDS = 0.1


class ClickReceiver:
    """Passes a page's messages to their watchers while the kernel is busy.

    From ipykernel 7 on, watchers run on the shell channel's thread, so they must do little.
    """

    def __init__(self, kernel: Any) -> None:
        self.has_own_thread = getattr(kernel, "shell_channel_thread", None) is not None
        self.closed: set[str] = set()  # the ids of the comms that a page has closed
        self._kernel, self._session, self._stream = kernel, kernel.session, kernel.shell_stream
        self._running = kernel.get_parent()
        self._watchers: dict[str, Watcher] = {}  # by comm id
        self._observed: set[str] = set()
        self._control_comms: set[str] = set()

    def watch(self, widget: Any, on_click: OnPage = str, on_change: OnPage = str) -> None:
        """Keep a widget's state in step with the page. Enter in a text box is a click too."""

        def on_message(data: Json, page: str) -> None:
            if data.get("method") == "update":
                widget.set_state(data["state"])
                on_change(page)
            elif data.get("method") == "custom":
                on_click(page)

        self._watchers[widget.model_id] = on_message

    def observe(self, comm_id: str, watcher: Watcher) -> None:
        """Show a comm's messages to a watcher at once. The kernel still gets them in turn."""
        self._watchers[comm_id] = watcher
        self._observed.add(comm_id)

    def pump(self) -> None:
        """Read the socket, which on ipykernel 6 nothing else does during a cell."""
        if not self.has_own_thread:
            self._stream.flush()  # both ways: our replies to a reloaded page wait there too

    def take(self, frames: list[Any]) -> bool:
        """Handle a message if it is ours. Return False to leave it to the kernel."""
        with suppress(Exception):  # whatever we cannot read is the kernel's to deal with
            identities, parts = self._session.feed_identities(frames, copy=False)
            # This also checks the signature.
            message = self._session.deserialize(parts, content=False, copy=False)
            content = self._session.unpack(message["content"])
            if message["msg_type"] == "comm_close":
                self.closed.add(content["comm_id"])
            if self._pass_to_watcher(message, content) or self._greet_new_page(
                message, content, identities
            ):
                # A text box sends its next value only once the kernel is idle after the last.
                self._publish("status", {"execution_state": "idle"}, message)
                self._publish("status", {"execution_state": "busy"}, self._running)
                return True
        return False

    def _pass_to_watcher(self, message: Json, content: Json) -> bool:
        watcher = message["msg_type"] == "comm_msg" and self._watchers.get(content["comm_id"])
        if not watcher or content["data"].get("method") == "request_state":
            return False
        watcher(content["data"], message["header"]["session"])
        return content["comm_id"] not in self._observed

    def _greet_new_page(self, message: Json, content: Json, identities: list[bytes]) -> bool:
        """Answer what a reloaded page asks before it will draw any widget."""
        kind, kernel, comm_id = message["msg_type"], self._kernel, content.get("comm_id", "")
        if message["header"].get("subshell_id"):
            return False  # which is not held up
        if kind == "comm_open" and content["target_name"] == _WIDGET_CONTROL:
            self._control_comms.add(comm_id)
        elif kind == "comm_msg" and comm_id in self._control_comms:
            self._send_widgets(comm_id, message)
        elif kind in ("kernel_info_request", "comm_info_request"):
            reply = kernel.kernel_info if kind.startswith("kernel") else self._comms(content)
            kind = kind.replace("request", "reply")
            self._session.send(self._stream, kind, {"status": "ok", **reply}, message, identities)
        else:
            return comm_id in self._control_comms
        return True

    def _comms(self, request: Json) -> Json:
        comms, wanted = dict(self._kernel.comm_manager.comms), request.get("target_name")
        listed = {key: comm.target_name for key, comm in comms.items()}
        return {"comms": {k: {"target_name": t} for k, t in listed.items() if wanted in (None, t)}}

    def _send_widgets(self, comm_id: str, request: Json) -> None:
        import ipywidgets

        states, paths, buffers = ipywidgets.Widget.get_manager_state()["state"], [], []
        for model_id, model in states.items():
            for buffer in model.pop("buffers", ()):
                paths.append([model_id, "state", *buffer["path"]])
                buffers.append(base64.b64decode(buffer["data"]))
        data = {"method": "update_states", "states": states, "buffer_paths": paths}
        self._publish("comm_msg", {"comm_id": comm_id, "data": data}, request, buffers)

    def _publish(self, kind: str, content: Json, parent: Json, buffers: Any = None) -> None:
        self._session.send(self._kernel.iopub_socket, kind, content, parent, buffers=buffers)


@contextmanager
def receiving_clicks(kernel: Any) -> Iterator[ClickReceiver | None]:
    """Receive clicks for the length of the block. Yields None where that is not possible."""
    stream = getattr(kernel, "shell_stream", None)
    forward = getattr(stream, "_recv_callback", None)
    if forward is None:
        yield None
        return
    receive = ClickReceiver(kernel)

    def take_or_forward(frames: list[Any]) -> object:
        return None if receive.take(frames) else forward(frames)

    reading = _reading_regularly(stream) if receive.has_own_thread else nullcontext()
    with patched(stream, "_recv_callback", take_or_forward), reading:
        yield receive


@contextmanager
def _reading_regularly(stream: Any) -> Iterator[None]:
    """Have the socket's own thread read it, whether or not the socket signals a message.

    Early versions of ipykernel 7 miss the signal of a message that arrives while they send a reply,
    and then hear nothing more from that page: https://github.com/ipython/ipykernel/issues/1554
    """
    is_over = False

    def read() -> None:
        if not is_over:
            stream.flush()
            stream.io_loop.call_later(_READ_EVERY_SECONDS, read)

    stream.io_loop.add_callback(read)
    try:
        yield
    finally:
        is_over = True


def open_comm(target: str) -> Any:
    """Open a comm to the page, on any version of ipykernel."""
    import ipykernel.comm

    if not hasattr(ipykernel.comm.comm, "BaseComm"):  # as in Colab, where `comm` sends nothing
        return ipykernel.comm.Comm(target_name=target)  # type: ignore[no-untyped-call]
    import comm

    return comm.create_comm(target_name=target)


class Keyboard:
    """Asks the user from inside running code, where `input` may have been taken away."""

    is_reachable = True  # not under a button, whose cell no longer takes input

    def ask(self, prompt: str) -> str | None:
        """Return what the user types, or None where nobody can answer."""
        ipython = sys.modules.get("IPython")
        kernel = getattr(ipython and ipython.get_ipython(), "kernel", None)
        with suppress(NotImplementedError, EOFError):
            if kernel:
                return str(kernel.raw_input(prompt)).strip() if self.is_reachable else None
            if sys.__stdin__ and sys.__stdin__.isatty():
                print(prompt, end="", file=sys.__stdout__, flush=True)
                return line.strip() if (line := sys.__stdin__.readline()) else None
        return None


keyboard = Keyboard()
