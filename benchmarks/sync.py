"""Measures `sync` on the Notion stand-in, and reading the corpus. docs/notion.md has the figures.

    python -m benchmarks.sync first quiet scale faults read [--baseline PYTHON]

PYTHON is the interpreter of an environment that holds notion-to-md-py.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from agent.config import make_config
from agent.corpus.reading import read_corpus
from tests.notion_standin import StandIn, block, prop, table

ROOT = Path(__file__).parent.parent
RATE, LATENCY = 180, 0.3
# The child reports its own peak: the one that `wait` gives includes the parent's before exec.
SYNC = """
import re, sys, time
from agent.cli.main import main
code = main(["sync", "--json"])
peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
print(time.process_time(), int(peak) / 1024)
sys.exit(code)
"""
BASELINE = """
import sys
from notion_client import Client
from notion_client.helpers import iterate_paginated_api
from notion_to_md import NotionToMarkdown
client = Client(auth=sys.argv[2], base_url=sys.argv[1])
converter = NotionToMarkdown(client)
for page in iterate_paginated_api(client.search):
    assert converter.to_markdown_string(converter.page_to_markdown(page["id"]))["parent"]
"""


def fill(notion: StandIn, pages: int, nested: bool = False) -> None:
    """Pages with a toggle and a table. Nested: half are rows, half hang in trees of 100."""
    content = block("toggle", "Details", "Slots follow the tide. " * 20), table("ab", "cd", "ef")
    home = top = notion.add_page("Home", *content)
    source = notion.add_database("Tickets", parent=home)[1] if nested else None
    for number in range(1, pages):
        notion.advance(1)
        if nested and number % 2:
            values = {f"Field {n}": f"Value {n} of row {number}" for n in range(6)}
            values["Status"] = prop("select", "Open")
            notion.add_page(f"Row {number}", *content, parent=source, properties=values)
        elif nested and number % 200:
            notion.add_page(f"Page {number}", *content, parent=top)
        else:
            top = notion.add_page(f"Page {number}", *content, parent=home if nested else None)


def run_sync(notion: StandIn, folder: Path) -> dict[str, Any]:
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps({"notion": notion.config}))
    env = {**os.environ, "NOTION_TOKEN": notion.token, "PYTHONPATH": str(ROOT)}
    notion.log.clear()
    start = time.monotonic()
    output = subprocess.check_output([sys.executable, "-c", SYNC], cwd=folder, env=env, text=True)
    report, usage = output.splitlines()
    cpu, peak = map(float, usage.split())
    counts = {key: json.loads(report)[key] for key in ("added", "unchanged", "failed")}
    return {**counts, **traffic(notion, start), "cpu_seconds": round(cpu, 1), "MB": round(peak)}


def run_baseline(notion: StandIn, python: str) -> dict[str, Any]:
    notion.log.clear()
    start = time.monotonic()
    result = subprocess.run([python, "-c", BASELINE, notion.url, notion.token], capture_output=True)
    return {"finished": result.returncode == 0, **traffic(notion, start)}


def traffic(notion: StandIn, start: float) -> dict[str, Any]:
    figures = {"requests": len(notion.log), "seconds": round(time.monotonic() - start, 1)}
    served = [entry.at for entry in notion.log if entry.status == 200]
    # Over whole windows only: the last burst would count as more than the limit.
    if notion.requests_per_minute and (windows := (len(served) - 1) // RATE):
        figures["rate_used"] = round(windows * 60 / (served[windows * RATE] - served[0]), 3)
        figures["refused"] = len(notion.log) - len(served)
    return figures


def show(case: str, figures: dict[str, Any]) -> None:
    print(f"{case}: {', '.join(f'{key} {value}' for key, value in figures.items())}", flush=True)


def first(folder: Path, args: argparse.Namespace) -> None:
    with StandIn(LATENCY, RATE) as notion:
        fill(notion, 300)
        show("first sync, 300 pages", run_sync(notion, folder))
    if args.baseline:
        with StandIn(LATENCY, RATE) as notion:
            fill(notion, 300)
            show("  notion-to-md-py", run_baseline(notion, args.baseline))


def quiet(folder: Path, args: argparse.Namespace) -> None:
    with StandIn() as notion:
        fill(notion, 1000)
        run_sync(notion, folder)
        notion.advance(days=1)
        notion.latency, notion.requests_per_minute = LATENCY, RATE
        show("quiet night, 1,000 pages", run_sync(notion, folder))
        if args.baseline:
            notion.latency, notion.requests_per_minute = 0, None
            show("  notion-to-md-py, no latency or limit", run_baseline(notion, args.baseline))


def scale(folder: Path, args: argparse.Namespace) -> None:
    for pages in args.pages:
        with StandIn() as notion:
            fill(notion, pages, nested=True)
            show(f"{pages} pages, first sync", run_sync(notion, folder / str(pages)))
            notion.advance(days=1)
            show(f"{pages} pages, quiet night", run_sync(notion, folder / str(pages)))


def faults(folder: Path, args: argparse.Namespace) -> None:
    def files(name: str) -> dict[Path, bytes]:
        return {
            p.relative_to(folder / name): p.read_bytes() for p in folder.glob(f"{name}/**/*.hldp")
        }

    with StandIn() as notion:
        fill(notion, 300, nested=True)
        notion.page_size = 10  # More cursors to lose.
        show("no faults, 300 pages", run_sync(notion, folder / "clean"))
        notion.latency, notion.requests_per_minute = LATENCY, RATE
        notion.retry_after, notion.hang = 2, 65
        notion.fail_randomly(0.1)
        for listing in ("search", "query", "children"):
            notion.fail("cursor", path=listing, times=1, after=2)
        figures = run_sync(notion, folder / "faulty")
        show("one in ten fails", {**figures, "identical": files("clean") == files("faulty")})
        show("  faults", Counter(entry.fault for entry in notion.log if entry.fault))
    if args.baseline:
        with StandIn(LATENCY, RATE) as notion:
            fill(notion, 300)
            notion.fail_randomly(0.1)
            show("  notion-to-md-py", run_baseline(notion, args.baseline))


def read(folder: Path, args: argparse.Namespace) -> None:
    config = make_config({}, folder)
    pages = read_corpus(args.markdown, config).pages
    forms = {".md": [(args.markdown / page.file).read_text() for page in pages]}
    forms[".hldp"] = [page.text for page in pages]
    for suffix, texts in forms.items():
        for count in (2500, 10_000):
            for number in range(count):
                path = folder / "pages" / str(number // 100) / f"Page {number:032x}{suffix}"
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(texts[number % len(texts)])
            start = time.perf_counter()
            found = len(read_corpus(folder / "pages", config).pages)
            show(f"read {found} {suffix}", {"seconds": round(time.perf_counter() - start, 1)})
            shutil.rmtree(folder / "pages")


def main() -> None:
    cases = {case.__name__: case for case in (first, quiet, scale, faults, read)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", choices=cases)
    parser.add_argument("--baseline", metavar="PYTHON")
    parser.add_argument("--pages", type=int, nargs="+", default=[5000, 50_000], help="for scale")
    handbook = ROOT.parent / "shared/data/exports/handbook"
    parser.add_argument("--markdown", type=Path, default=handbook, help="the pages for read")
    args = parser.parse_args()
    for name in args.cases:
        with TemporaryDirectory() as folder:
            cases[name](Path(folder), args)


if __name__ == "__main__":
    main()
