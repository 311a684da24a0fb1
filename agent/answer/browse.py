"""The corpus as the dashboard shows it: its pages, their HLDP, and how well each is learnt."""

import re
from functools import lru_cache
from pathlib import Path
from typing import Any

from agent.answer.types import notion_url
from agent.config import Config
from agent.corpus.listing import list_files
from agent.corpus.reading import CorpusPage, read_file
from agent.corpus.sync_index import page_reports
from agent.errors import InputError
from agent.model.files import cached
from agent.redact.pages import describe
from agent.runs.models import corpus_folder, current_model
from agent.search.index import open_index

SHOWN_PAGES = 50
SHOWN_CHARACTERS = 200_000
_HEADING = re.compile(r"(?<!\\)\[HEADING_\d\]")


def find_pages(query: str, offset: int, config: Config) -> dict[str, Any]:
    """An empty query matches every page."""
    folder = corpus_folder(config)
    with open_index(folder, config) as index:
        index.update()
        matches, found = index.pages_containing(query, offset, SHOWN_PAGES)
        total, unreadable = index.page_count(), index.unreadable()
    reports = page_reports(folder)
    scores = _exam_scores(config)
    return {
        "total": total,
        "matches": matches,
        "page_size": SHOWN_PAGES,
        "pages": [
            {"identity": identity, "title": title, "excerpt": excerpt, "exam": scores.get(identity)}
            for identity, title, excerpt in found
        ],
        "unreadable": [{"file": file, "error": error} for file, error in unreadable[:SHOWN_PAGES]],
        "total_unreadable": len(unreadable),
        "reports": [
            {"path": r.path, "error": r.error, "lost": len(r.problems), "redactions": r.redactions}
            for r in reports[:SHOWN_PAGES]
        ],
        "total_reports": len(reports),
    }


def page_details(
    identity: str, heading: str, quote: str, count_tokens: bool, config: Config
) -> dict[str, Any]:
    """Of a long page, `hldp` is the part that holds the section."""
    page = _read(identity, config)
    reports = page_reports(corpus_folder(config))
    report = next((report for report in reports if report.identity == identity), None)
    cut = len(page.text) > SHOWN_CHARACTERS
    model = cached(config.training.model_name, weights=False) if count_tokens and not cut else None
    section = find_section(page.text, heading, quote)
    start = section[0] if section and section[1] > SHOWN_CHARACTERS else 0
    return {
        "title": page.page.title,
        "file": page.file,
        "url": notion_url(identity),
        "hldp": page.text[start : start + SHOWN_CHARACTERS],
        "start": start,
        "cut": cut,
        "section": section and [at - start for at in section],
        "tokens": len(next(_encoder(model).pages([page.text]))) if model else None,
        "exam": _exam_scores(config).get(identity),
        "problems": [*filter(None, [report.error]), *report.problems[:20]] if report else [],
        "redactions": describe(page.redactions) or (report.redactions if report else ""),
    }


def page_text(identity: str, offset: int, length: int, config: Config) -> dict[str, Any]:
    page = _read(identity, config)
    end = offset + length
    return {
        "title": page.page.title,
        "file": page.file,
        "url": notion_url(identity),
        "text": page.text[offset:end],
        "next_offset": end if end < len(page.text) else None,
    }


def find_section(hldp: str, heading: str, quote: str) -> tuple[int, int] | None:
    """The lines from the quote's first to its last, or else all that is under the heading."""
    body = start = hldp.find("[CONTENT]") + 1
    for name in filter(None, heading.split(" > ")):
        words = r"\s+".join(map(re.escape, name.split()))
        # A heading proper, or else the bullet or the line that serves as one.
        for pattern in (rf"\[HEADING_\d\]{words}\W*\[/", rf"(?m)(?:^|\]){words}"):
            if match := re.compile(pattern).search(hldp, start):
                start = match.start()
                break
    found: list[int] = []
    # A quote has bullets, and a table's header in each row, which the page has not.
    for piece in re.split(r"\n|; |: | …", quote)[:200]:
        piece = piece.strip().removeprefix("- ")
        at = hldp.find(piece, start) if len(piece) > 3 else -1
        if at >= 0 and (not found or abs(at - found[0]) < 4 * len(quote)):
            found += [at, at + len(piece)]
    if not found:
        if start == body:
            return None
        following = _HEADING.search(hldp, start + 1)
        found = [start, following.start() - 1 if following else len(hldp) - 1]
    end = hldp.find("\n", max(found))
    return hldp.rfind("\n", 0, min(found)) + 1, end if end >= 0 else len(hldp)


def _read(identity: str, config: Config) -> CorpusPage:
    for file in list_files(corpus_folder(config), config):
        if file.identity == identity:
            return read_file(file, config)
    raise InputError("That page is no longer in the corpus. Search again.")


def _exam_scores(config: Config) -> dict[str, dict[str, int]]:
    run = current_model(config.training.output_dir)
    return ((run and run.load("exam")) or {}).get("pages", {})


@lru_cache(maxsize=1)
def _encoder(folder: Path) -> Any:
    from agent.model.tokenizer import Tokenizer

    return Tokenizer(folder)
