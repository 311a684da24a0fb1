"""The files of output/cache. Each can be made again."""

from pathlib import Path

from agent.hashing import digest
from agent.runs.folders import Run
from agent.storage import portable


def search_index(output: Path, corpus: Path, version: int | str) -> Path:
    return output / "cache" / f"search-{version}-{digest(portable(corpus, output))}.sqlite"


def search_indexes(output: Path, corpus: Path) -> list[Path]:
    """Those of every version."""
    pattern = search_index(output, corpus, "*")
    return list(pattern.parent.glob(pattern.name))


def written_questions(output: Path) -> Path:
    return output / "cache" / "questions.sqlite"


def replay(run: Run) -> Path:
    return _of_base_model(run, "replay", "npz")


def base_scores(run: Run) -> Path:
    return _of_base_model(run, "base", "json")


def _of_base_model(run: Run, name: str, suffix: str) -> Path:
    record = run.record()
    return run.output / "cache" / f"{name}-{record.revision}-{int(record.use_4bit)}.{suffix}"
