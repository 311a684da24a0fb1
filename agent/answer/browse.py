"""The corpus as the dashboard shows it: its pages, their HLDP, and how well each is learnt."""

from functools import lru_cache
from pathlib import Path
from typing import Any

from agent.answer.search import Search, notion_url
from agent.config import Config
from agent.corpus.listing import list_files
from agent.corpus.reading import read_file
from agent.corpus.sync_index import page_reports
from agent.errors import InputError
from agent.model.files import cached
from agent.redact.pages import describe
from agent.runs.models import current_model

SHOWN_PAGES = 50
SHOWN_CHARACTERS = 200_000


def find_pages(search: Search, query: str, config: Config) -> dict[str, Any]:
    """Pages by title, then by their text. An empty query lists them, with the sync's reports."""
    search.update()
    rows = {identity: {"title": title} for identity, title in search.titled(query, SHOWN_PAGES)}
    for hit in search.find(query, SHOWN_PAGES):
        rows.setdefault(hit.identity, {"title": hit.title}).setdefault("excerpt", hit.text)
    reports = page_reports(search.corpus)
    scores = _exam_scores(config)
    return {
        "total": search.page_count(),
        "pages": [{"identity": i, "exam": scores.get(i), **row} for i, row in rows.items()][
            :SHOWN_PAGES
        ],
        "reports": [
            {"path": r.path, "error": r.error, "lost": len(r.problems), "redactions": r.redactions}
            for r in reports[:SHOWN_PAGES]
        ],
        "total_reports": len(reports),
    }


def page_details(identity: str, config: Config) -> dict[str, Any]:
    folder = config.corpus.dir
    file = next((file for file in list_files(folder, config) if file.identity == identity), None)
    if file is None:
        raise InputError("That page is no longer in the corpus. Search again.")
    page = read_file(file, config)
    report = next((report for report in page_reports(folder) if report.identity == identity), None)
    cut = len(page.text) > SHOWN_CHARACTERS
    model = None if cut else cached(config.training.model_name, weights=False)
    return {
        "title": page.page.title,
        "file": page.file,
        "url": notion_url(identity),
        "hldp": page.text[:SHOWN_CHARACTERS],
        "cut": cut,
        "tokens": len(next(_encoder(model).pages([page.text]))) if model else None,
        "exam": _exam_scores(config).get(identity),
        "problems": [*filter(None, [report.error]), *report.problems[:20]] if report else [],
        "redactions": describe(page.redactions) or (report.redactions if report else ""),
    }


def _exam_scores(config: Config) -> dict[str, dict[str, int]]:
    run = current_model(config.training.output_dir)
    return ((run and run.load("exam")) or {}).get("pages", {})


@lru_cache(maxsize=1)
def _encoder(folder: Path) -> Any:
    from agent.model.tokenizer import Tokenizer

    return Tokenizer(folder)
