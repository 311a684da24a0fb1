"""A daemon in a process of its own, driven as a user would: by its config file and over HTTP."""

import json
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

import httpx
import psutil

from agent.storage import write_text
from tests.conftest import environment
from tests.project import KEYWORDS_ONLY

NEVER = "0 0 29 2 *"


def wait_for(condition, seconds=600):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the awaited state never came"
        time.sleep(0.05)
    return value


def cron_at(moment):
    """A daily slot at this very second."""
    at = datetime.fromtimestamp(moment, UTC)
    return f"{at.second} {at.minute} {at.hour} * * *"


def configure(folder, **sections):
    """Change keys of the folder's config.json. No default lets a test leave this machine."""
    file = folder / "config.json"
    config = {
        "notion": {"base_url": "http://127.0.0.1:0", "requests_per_minute": 60000},
        "schedule": {"cron": NEVER, "timezone": "UTC"},
        "dashboard": {"port": 0},
        "answer": KEYWORDS_ONLY,
    }
    config = json.loads(file.read_text()) if file.exists() else config
    for name, keys in sections.items():
        config[name] = config.get(name, {}) | keys
    write_text(file, json.dumps(config, default=str))


def quick_training(model, **training):
    """Config sections for a run that takes seconds and is sure to be promoted."""
    defaults = {"model_name": model, "max_steps": 4, "max_seq_length": 128, "lora_r": 4}
    return {
        "training": defaults | {"batch_size": 1, "gradient_accumulation": 1} | training,
        "study": {"enabled": False},
        "exam": {"enabled": False},
    }


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def is_a_run(process):
    with suppress(psutil.Error):
        return "run" in process.cmdline() and not is_gone(process)
    return False


class Server:
    """`serve` or `dashboard`, started in `folder`."""

    def __init__(self, folder, command="serve", limits=None, **env):
        configure(folder)
        self.folder, self.output = folder, folder / "output"
        # On a busy machine, torch's threads spend a tiny model's run waiting for each other.
        env = {"OMP_NUM_THREADS": "1", **env}
        self.process = psutil.Popen(
            [sys.executable, "-m", "tests.daemon.hurried", command],
            cwd=folder,
            env=environment(HURRY=json.dumps(limits or {}), **env),
            stdout=subprocess.PIPE,
            text=True,
        )
        line = self.process.stdout.readline()
        assert line.startswith("Dashboard: "), f"{command} did not start"
        self.url = line.split()[1]
        self.token = self.process.stdout.readline().partition("?token=")[2].strip()
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        self.http = httpx.Client(base_url=self.url, headers=headers, trust_env=False, timeout=120)

    def status(self):
        return self.http.get("/api/status").raise_for_status().json()

    def history(self):
        return self.http.get("/api/history").raise_for_status().json()

    def press(self, button):
        return self.http.post(f"/api/{button}").raise_for_status().json()

    def until(self, condition):
        """The first status that meets `condition`."""
        return wait_for(lambda: condition(status := self.status()) and status)

    def settled(self):
        """The status once no night is owed."""
        return self.until(lambda status: status["daemon"]["until"] is None)

    def night(self):
        self.press("run")
        return self.settled()

    @contextmanager
    def slot_comes(self):
        """Move the daily slot to just ahead, and after the block wait for it to be taken."""
        self.press("pause")
        for lead in count(1):  # A slot that a busy daemon reads too late would never be owed.
            slot = round(time.time()) + lead
            cron = cron_at(slot)
            configure(self.folder, schedule={"cron": cron})
            if self.until(lambda status, cron=cron: status["daemon"]["cron"] == cron)["now"] < slot:
                break
        yield
        self.press("resume")
        self.until(lambda status: status["next_run"] > slot)

    def child(self, stage):
        """The run's process, once it has reached `stage`."""

        def reached():
            children = [child for child in self.process.children() if is_a_run(child)]
            status = self.status()
            assert status["daemon"]["until"], f"the night is over: {status['problems']}"
            return status["stage"] == stage and children and children[0]

        return wait_for(reached)

    def stop(self):
        with suppress(psutil.NoSuchProcess):
            self.process.terminate()
        return self.process.wait(120)

    def kill(self):
        with suppress(psutil.NoSuchProcess):
            self.process.kill()
        self.process.wait()
        self.process.stdout.close()
        self.http.close()


def problems(status):
    return {problem["kind"]: problem for problem in status["problems"]}


@contextmanager
def listening(answer):
    """A loopback server. `answer(body)` gives the status code of its empty reply."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            code = answer(self.rfile.read(int(self.headers.get("Content-Length", 0))))
            with suppress(OSError):
                self.send_response(code)
                self.end_headers()

        do_GET = do_POST

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
