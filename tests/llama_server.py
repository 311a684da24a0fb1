"""llama.cpp's own server on loopback."""

import subprocess
import time
from contextlib import contextmanager, suppress

import httpx

from tests.conftest import free_port


@contextmanager
def llama_server(file):
    """Yields a function that posts JSON to a path."""
    port = free_port()
    options = ["--model", file, "--host", "127.0.0.1", "--port", port, "--ctx-size", "1024"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with (
        subprocess.Popen(["llama-server", *options], **quiet) as server,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False) as client,
    ):
        try:
            while True:
                assert server.poll() is None, f"llama-server could not load {file}"
                with suppress(httpx.TransportError):
                    if client.get("/health").is_success:
                        break
                time.sleep(0.05)
            yield lambda path, **body: client.post(path, json=body).raise_for_status().json()
        finally:
            server.kill()
