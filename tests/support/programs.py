"""Servers that others wrote, each on a free loopback port. `python tasks.py slow` installs them."""

import json
import os
import shutil
import socket
import subprocess
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from support.server import wait_until

ROOT = Path(__file__).parents[2]
WINDOW = 4096  # tokens
_INSTALL_LINES = {
    "llama-server": "micromamba create -p ./.venv-llama-server -c conda-forge llama.cpp",
    "ollama": "micromamba create -p ./.venv-ollama -c conda-forge 'ollama=*=cpu*'",
    "litellm": "uv venv .venv-litellm && uv pip install --python .venv-litellm 'litellm[proxy]'",
}
# Ollama reads no Jinja, so this is the model's chat template again, in Go's language.
# It is to sample as llama-server does, which has no penalty for repeats.
_MODELFILE = '''FROM FILE
PARAMETER temperature 0
PARAMETER repeat_penalty 1
TEMPLATE """{{ range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}<|im_end|>
{{ end }}<|im_start|>assistant
"""
'''
_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def program(name):
    found = shutil.which(name, path=ROOT / f".venv-{name}" / "bin") or shutil.which(name)
    if not found:
        pytest.fail(f"{name} is missing. Install it with:\n{_INSTALL_LINES[name]}", pytrace=False)
    return found


def fetch(url, body=None):
    data = body and json.dumps(body).encode()
    request = urllib.request.Request(url, data, {"Content-Type": "application/json"})
    with _direct.open(request, timeout=120) as response:
        return response.read().decode()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as held:
        return held.getsockname()[1]


@contextmanager
def running(command, folder, health_url, env=None):
    log = folder / f"{Path(command[0]).name}.log"

    def is_up():
        assert process.poll() is None, log.read_text()[-2000:]
        with suppress(OSError):
            return fetch(health_url)

    with log.open("w") as out:
        process = psutil.Popen(
            list(map(str, command)),
            stdout=out,
            stderr=out,
            cwd=folder,
            env=os.environ | (env or {}),
        )
    try:
        wait_until(is_up, 240)
        yield
    finally:
        family = [process, *process.children(recursive=True)] if process.poll() is None else []
        for member in family:
            with suppress(psutil.NoSuchProcess):
                member.kill()
        process.wait()


@contextmanager
def llama_server(model_file, folder, *options):
    port = free_port()
    command = [program("llama-server"), "-m", model_file, "--host", "127.0.0.1", "--port", port]
    command += ["--jinja", "--offline", "-np", 2, "-c", 2 * WINDOW, *options]
    with running(command, folder, f"http://127.0.0.1:{port}/health"):
        yield f"http://127.0.0.1:{port}"


@contextmanager
def ollama(name, model_file, folder):
    """Its home is `folder`, and the model comes from the file: nothing is pulled."""
    host = f"127.0.0.1:{free_port()}"
    env = {"HOME": str(folder), "OLLAMA_MODELS": str(folder / "models"), "OLLAMA_HOST": host}
    env |= {"OLLAMA_NO_CLOUD": "1", "OLLAMA_NUM_PARALLEL": "2", "OLLAMA_DEBUG": "1"}
    env |= {"OLLAMA_CONTEXT_LENGTH": str(WINDOW)}
    threads = f"PARAMETER num_thread {os.environ.get('LLAMA_ARG_THREADS', '1')}\n"
    (folder / "Modelfile").write_text(_MODELFILE.replace("FILE", str(model_file), 1) + threads)
    with running([program("ollama"), "serve"], folder, f"http://{host}/api/version", env):
        create = [program("ollama"), "create", name, "-f", "Modelfile"]
        subprocess.run(create, cwd=folder, env=os.environ | env, check=True, capture_output=True)
        yield f"http://{host}"


@contextmanager
def litellm(name, upstream, key, folder):
    port = free_port()
    route = {"model": f"hosted_vllm/{name}", "api_base": f"{upstream}/v1", "api_key": key}
    config = {
        "model_list": [{"model_name": name, "litellm_params": route}],
        "litellm_settings": {"disable_hf_tokenizer_download": True},
        "general_settings": {"master_key": key},
    }
    (folder / "config.yaml").write_text(json.dumps(config))
    command = [program("litellm"), "--config", "config.yaml", "--host", "127.0.0.1", "--port", port]
    # It would fetch each of these tables at start.
    tables = (
        "MODEL_COST_MAP",
        "ANTHROPIC_BETA_HEADERS",
        "BLOG_POSTS",
        "POLICY_TEMPLATES",
        "AUTOROUTER_PRESETS",
    )
    env = {f"LITELLM_LOCAL_{table}": "True" for table in tables}
    env |= {"LITELLM_TELEMETRY_DISABLED": "true"}
    env |= {"LITELLM_MODE": "PRODUCTION", "HF_HUB_OFFLINE": "1"}  # the first: read no .env file
    with running(command, folder, f"http://127.0.0.1:{port}/health/liveliness", env):
        yield f"http://127.0.0.1:{port}"
