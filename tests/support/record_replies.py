"""Records a local model's replies for test_real_replies.py. From the project's root:

PYTHONPATH=tests python -m support.record_replies MODEL RUN...

The runs whose names start with `3b-` are of local:medium, and the rest of local:small.
"""

import json
import secrets
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks._counter import counted
from goalplan_magics.models.local.files import obtain
from goalplan_magics.models.local.server import start_server
from goalplan_magics.settings import current_settings, home_folder
from support.kernel import Kernel

FOLDER = Path(__file__).parents[1] / "fixtures" / "real-replies"
RUNS = json.loads((FOLDER / "runs.json").read_bytes())


def record(name, kernel, counter, path):
    counter.exchanges.clear()
    kernel.ok("%reset -f\n%goalplan reset")
    for number, cell in enumerate(RUNS[name]):
        ran = kernel.start(cell, cell_id=f"c{number}")
        kernel.until(lambda ran=ran: ran.status and ran.idle, seconds=1800)
        print(ran.text)
    shutil.rmtree(FOLDER / name, ignore_errors=True)
    (FOLDER / name).mkdir()
    for number, exchange in enumerate(counter.exchanges, 1):
        reply = exchange.reply.replace(str(path), path.name)  # the server names a model by its path
        (FOLDER / name / f"{number:02}.sse").write_bytes(reply.encode())


def main(model, *names):
    file = obtain(model, home_folder(current_settings()), lambda _, words: print(words))
    server = start_server(file, secrets.token_urlsafe(18), slots=1)
    with counted(server, 400) as counter, tempfile.TemporaryDirectory() as folder:
        env = {
            "GOALPLAN_MODEL": file.name,
            "GOALPLAN_BASE_URL": counter.url,
            "GOALPLAN_PROVIDER": "llama.cpp",
            "GOALPLAN_JOURNAL": "off",
        }
        with Kernel(Path(folder), env) as kernel:
            kernel.ok("%load_ext goalplan_magics")
            for name in names:
                record(name, kernel, counter, file.path)


if __name__ == "__main__":
    main(*sys.argv[1:])
