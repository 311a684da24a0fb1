"""Accelerated nights of the real daemon on a tiny model, with everything going wrong in turn.

    python -m benchmarks.soak [--nights 100] [--seed 0]

The corpus and the output lie on a small tmpfs in a private mount namespace, so the disk really
fills. Any broken promise ends the soak with an AssertionError. The figures are printed as JSON.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
from argparse import ArgumentParser
from collections import Counter
from contextlib import redirect_stdout, suppress
from pathlib import Path

import psutil

from agent.runs.folders import list_runs
from agent.runs.models import current_model, stored_models
from agent.runs.removed import trained_pages
from benchmarks.soak_ledger import Ledger
from tests.daemon.harness import (
    Server,
    configure,
    is_gone,
    problems,
    quick_training,
    wait_for,
)
from tests.notion_standin import StandIn

UNSHARE = ["unshare", "--user", "--map-root-user", "--mount"]
KEEP_MODELS, STEPS, MIB = 3, 40, 2**20
LIMITS = {"KEPT_RUNS": 20, "LOG_BYTES": 20_000}
FAULTS = ["flaky_notion", "fill_disk", "notion_down", "kill_child", "kill_daemon", "full_disk"]
OPENING = [*FAULTS, "new_settings", "rollback", "rejection", "quiet", "use_anyway"]
NO_EDITS = ("quiet", "rollback", "use_anyway", "new_settings")
LATER = [*OPENING, *["edit"] * 2, *["quiet"] * 20]


def plan(nights: int, rng: random.Random) -> list[str]:
    """Every fault once, then a random mix. The last daemon lives long, so that a leak shows."""
    kinds = [*OPENING, *rng.choices(LATER, k=nights)][:nights]
    late = max(len(OPENING), nights * 2 // 5)
    return kinds[:late] + [kind.replace("kill_daemon", "kill_child") for kind in kinds[late:]]


class Soak:
    def __init__(self, folder: Path, notion: StandIn, rng: random.Random) -> None:
        self.folder, self.output = folder, folder / "output"
        self.notion, self.rng = notion, rng
        self.texts: dict[str, str] = {}
        self.mirrored: dict[str, str] = {}
        self.ledger, self.seed, self.ruinous = Ledger(self.output), 0, False
        self.loaded: object = None
        for _ in range(12):
            self.add_page()
        self.start_daemon()

    def start_daemon(self) -> None:
        self.daemon = Server(self.folder, limits=LIMITS, NOTION_TOKEN=self.notion.token)

    def sentence(self) -> str:
        return f"The locker holds {self.rng.randrange(10**8)} screws."

    def add_page(self) -> None:
        text = self.sentence()
        self.texts[self.notion.add_page(f"Locker {len(self.notion.nodes)}", text)] = text

    def edit_pages(self) -> None:
        edited, other = self.rng.sample(sorted(self.texts), 2)
        self.texts[edited] = self.sentence()
        self.notion.edit(edited, self.texts[edited])
        if self.rng.random() < 0.5:
            self.notion.trash(other)
            del self.texts[other]
            self.add_page()

    def set_settings(self, kind: str) -> None:
        """Settings that ruin a model stay until the pages or the settings are next edited."""
        self.seed += kind == "new_settings"
        if kind == "new_settings" or kind not in NO_EDITS:
            self.ruinous = kind == "rejection"
        training = {"seed": self.seed, "learning_rate": 300.0 if self.ruinous else None}
        configure(self.folder, training=training, exam={"enabled": self.ruinous})

    def choose_model(self, kind: str) -> None:
        others = [run.id for run in stored_models(self.output) if run != current_model(self.output)]
        id = self.ledger.rejected if kind == "use_anyway" else None
        if id or others:
            self.daemon.press(f"runs/{id or self.rng.choice(others)}/use?confirmed=true")
            self.ledger.rejected = None

    def fill_disk(self) -> None:
        with suppress(OSError), (self.folder / "filler").open("wb", buffering=0) as filler:
            while True:
                filler.write(bytes(MIB))

    def mid_run(self, latest_step: int) -> psutil.Process:
        """The child, at a random point: while it loads, or at some step."""
        child = self.daemon.child("loading")
        if step := self.rng.choice([0, self.rng.randint(1, latest_step)]):
            self.daemon.until(lambda status: (status["step"] or 0) >= step or is_gone(child))
        return child

    def night(self, kind: str) -> str:
        if kind not in NO_EDITS:
            self.edit_pages()
        elif kind in ("rollback", "use_anyway"):
            self.choose_model(kind)
        self.set_settings(kind)
        self.notion.advance(days=1)
        if kind == "flaky_notion":
            self.notion.fail_randomly(0.15, seed=self.rng.randrange(1000))
        elif kind == "notion_down":
            self.notion.fail("503")
        with self.daemon.slot_comes():
            if kind == "full_disk":
                self.fill_disk()

        if kind == "kill_child":
            with suppress(psutil.NoSuchProcess):
                self.mid_run(STEPS).kill()
            self.check_model()
        elif kind == "kill_daemon":
            child = self.mid_run(STEPS)
            self.daemon.kill()
            wait_for(lambda: is_gone(child), 10)
            self.check_model()
            self.start_daemon()
        elif kind == "fill_disk":
            self.daemon.child("loading")
            self.fill_disk()
        self.check_night(kind, self.daemon.settled())
        (self.folder / "filler").unlink(missing_ok=True)
        self.notion.heal()
        return self.check_dashboard(kind)

    def check_dashboard(self, kind: str) -> str:
        inputs, failed = (self.mirrored, self.seed, self.ruinous), kind.endswith("disk")
        if kind != "full_disk":
            self.ledger.sync_failed = kind == "notion_down"
        self.ledger.note_night(inputs, ran=not failed)
        status = self.daemon.until(lambda status: not status["model"]["checking"])
        health = self.daemon.http.get("/healthz")
        assert health.status_code == (503 if health.json()["problems"] else 200)
        return self.ledger.check(status, health.json(), inputs, failed)

    def check_night(self, kind: str, status: dict) -> None:
        self.check_model()
        found, mirror = problems(status), self.read_mirror()
        if kind.endswith("disk"):
            assert "disk" in found["failed"]["cause"] and "full" in found["failed"]["cause"], found
        elif kind == "rejection":
            assert status["last_run"]["status"] == "rejected", found
        if kind in ("full_disk", "notion_down"):
            assert mirror == self.mirrored, "the mirror changed without a sync"
        else:
            assert mirror.keys() == self.texts.keys(), "a page is lost, or a trashed one is kept"
            assert all(text in mirror[id] for id, text in self.texts.items()), "an edit is lost"
        self.mirrored = mirror
        if not kind.endswith("disk"):
            assert trained_pages(stored_models(self.output)[-1]).keys() == mirror.keys()
            kept = [run for run in list_runs(self.output) if run.checkpoints.exists()]
            assert not kept, f"abandoned checkpoints in {kept}"
        assert len(stored_models(self.output)) <= KEEP_MODELS
        assert len(list_runs(self.output)) <= LIMITS["KEPT_RUNS"] + KEEP_MODELS + 4
        assert self.daemon.process.children() == []

    def read_mirror(self) -> dict[str, str]:
        files = (self.folder / "corpus").rglob("*.hldp")
        return {file.stem[-32:]: file.read_text() for file in files}

    def check_model(self) -> None:
        """`output/current` loads in stock PEFT. Bytes that have loaded are not loaded again."""
        from peft import AutoPeftModelForCausalLM

        current = (self.output / "current").resolve(strict=True)
        files = {file.name: file.read_bytes() for file in current.iterdir()}
        if files != self.loaded:
            model = AutoPeftModelForCausalLM.from_pretrained(current)
            assert all(weight.isfinite().all() for weight in model.parameters())
            self.loaded = files

    def footprint(self) -> dict[str, float]:
        process = self.daemon.process
        assert not any("torch" in part.path for part in process.memory_maps())
        return {
            "rss_mb": round(process.memory_info().rss / 1e6, 1),
            "files": process.num_fds(),
            "threads": process.num_threads(),
            "disk_mb": round(psutil.disk_usage(str(self.folder)).used / 1e6, 2),
        }


def soak(scratch: Path, nights: int, seed: int) -> dict:
    from tests.tiny import build_model

    folder, rng = scratch / "disk", random.Random(seed)
    kinds, footprints = plan(nights, rng), []
    model = build_model(scratch / "model")
    with StandIn() as notion:
        notion.hang = 0.1
        training = quick_training(model, max_steps=STEPS, save_steps=10, keep_models=KEEP_MODELS)
        configure(folder, notion=notion.config, schedule={"sync_minutes": 0}, **training)
        world = Soak(folder, notion, rng)
        try:
            for number, kind in enumerate(kinds, 1):
                headline = world.night(kind)
                footprints.append(world.footprint())
                print(f"Night {number}, {kind}: {headline} {footprints[-1]}", file=sys.stderr)
        finally:
            world.daemon.kill()
    peak = {name: max(each[name] for each in footprints) for name in footprints[0]}
    assert peak["rss_mb"] < 120 and peak["files"] < 24 and peak["threads"] < 24, peak
    halfway, last = footprints[nights // 2], footprints[-1]
    return {"nights": Counter(kinds), "peak": peak, "halfway": halfway, "last": last}


def main() -> int:
    parser = ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--nights", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if "SOAK_SCRATCH" not in os.environ:
        with tempfile.TemporaryDirectory() as scratch:
            again = [*UNSHARE, sys.executable, "-m", "benchmarks.soak", *sys.argv[1:]]
            env = os.environ | {"SOAK_SCRATCH": scratch, "HF_HUB_OFFLINE": "1"}
            return subprocess.call(again, env=env)
    scratch = Path(os.environ["SOAK_SCRATCH"])
    (scratch / "disk").mkdir()
    subprocess.check_call(["mount", "-t", "tmpfs", "-o", "size=96m", "soak", scratch / "disk"])
    with redirect_stdout(sys.stderr):  # Where DeepSpeed is installed, PEFT makes it log.
        figures = soak(scratch, args.nights, args.seed)
    print(json.dumps(figures))
    return 0


if __name__ == "__main__":
    sys.exit(main())
