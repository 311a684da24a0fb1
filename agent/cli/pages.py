"""The commands that fill the corpus: `sync` and `import`."""

import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from agent.cli.commands import AddCommand, print_json, print_lines

if TYPE_CHECKING:
    from agent.corpus.sync_index import PageReport


def register(add: AddCommand) -> None:
    command = add("sync", sync, json=True)
    extent = command.add_mutually_exclusive_group()
    extent.add_argument("--full", action="store_true", help="read every page again")
    extent.add_argument(
        "--recent", action="store_true", help="read only what was edited since the last sync"
    )
    command.add_argument(
        "--dry-run", action="store_true", help="list the subtrees and databases that would be read"
    )
    command.add_argument(
        "--allow-removals", action="store_true", help="confirm that most pages are really gone"
    )
    command = add("import", import_pages, json=True)
    command.add_argument("path", type=Path, metavar="PATH", help="a zip or a folder")


def sync(args: Namespace) -> int:
    """Mirror Notion into the corpus."""
    if args.dry_run:
        return _preview(args)
    from agent.pipeline.purge import purge_all_corpora
    from agent.pipeline.syncing import recorded_sync
    from agent.sync.removals import MassRemovalError

    options = {"full": args.full, "recent": args.recent, "allow_removals": args.allow_removals}
    try:
        with _bar() as progress:
            report = recorded_sync(args.settings, progress=progress, **options)
    except MassRemovalError:
        purge_all_corpora(args.settings)
        raise
    if not args.recent or report.added or report.changed or report.removed or report.notes:
        purge_all_corpora(args.settings)
    if args.json:
        print_json(asdict(report))
    else:
        lost = sum(len(page.problems) for page in report.pages)
        print_lines([*report.notes, *_page_lines(report.pages)])
        print(
            f"{report.added} added, {report.changed} changed, {report.removed} removed, "
            f"{report.unchanged} unchanged, {report.failed} failed; "
            f"{lost} blocks left out; {report.requests} requests."
        )
    if report.failed:
        print("What failed keeps its last good copy. Run `sync` to try again.", file=sys.stderr)
    return int(report.failed > 0)


def import_pages(args: Namespace) -> None:
    """Convert a Notion export, or a folder of Markdown, into the corpus."""
    from agent.corpus.importing import import_pages
    from agent.pipeline.purge import purge_all_corpora

    report = import_pages(args.path, args.settings)
    purge_all_corpora(args.settings)
    if args.json:
        return print_json(asdict(report))
    print_lines([*report.notes, *_page_lines(report.pages)])
    print(f"Imported {report.imported} pages into {report.folder}; {report.removed} removed.")


def _preview(args: Namespace) -> int:
    from agent.sync.preview import preview

    found = preview(args.settings)
    if args.json:
        print_json(asdict(found))
        return 0
    print(f"{'Pages':>7}  {'Kind':8}  {'Id':32}  Path")
    print_lines(f"{s.pages:7}  {s.kind:8}  {s.id}  {s.path}" for s in found.subtrees)
    print_lines(found.notes)
    print(
        f"{found.pages} pages would be read, and {found.left_out} left out. A sync also finds "
        "pages that search misses.\nTo leave a subtree out, add its id to notion.exclude."
    )
    return 0


def _page_lines(pages: Iterable["PageReport"]) -> Iterator[str]:
    for page in sorted(pages, key=lambda page: (bool(page.error), page.path)):
        if page.redactions:
            yield f"Redacted in {page.path}: {page.redactions}"
        for problem, count in Counter(page.problems).items():
            yield f"Left out of {page.path}: {f'{count} × ' * (count > 1)}{problem}"
        if page.error:
            yield f"Failed: {page.path}: {page.error}"


@contextmanager
def _bar() -> Iterator[Callable[[int, int | None], None]]:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("Listing", total=None)

        def show(done: int, total: int | None) -> None:
            stage = "Listing" if total is None else "Reading"
            bar.update(task, completed=done, total=total, description=stage)

        yield show
