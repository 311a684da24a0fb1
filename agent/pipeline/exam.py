"""The exam: the saved adapter is loaded again, and compared with the models that came before."""

import json
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any

from agent.answer.recall import general_loss, recall
from agent.config import Config
from agent.errors import AgentError
from agent.model.base import release_memory
from agent.model.trained import load_speaker
from agent.pipeline.journal import Journal
from agent.pipeline.questions import read_questions
from agent.runs.closing import staged_adapter
from agent.runs.events import VERSION
from agent.runs.folders import Run
from agent.runs.models import current_model, in_use, stored_models
from agent.runs.removed import corpus_of, removed_pages
from agent.storage import write_text
from agent.study.chance import digest, stable_fraction
from agent.study.grading import Marks, fault
from agent.study.lessons import Tutor
from agent.study.scoring import ExamQuestion

_PAPER = "paper.json"


def set_paper(run: Run, tutor: Tutor, identities: Sequence[str], tokens: int) -> None:
    """Store the questions beside the staged adapter. A longer run affords more of them."""
    passages, pages = tutor.syllabus.passages, tutor.syllabus.pages
    questions = tutor.exam(min(500, max(24, tokens // 4000)), identities)
    examined = {question.page for question in questions}
    titles = {identities[at]: p.title for at, p in zip(pages, passages, strict=True)}
    paper = {
        "questions": [asdict(question) for question in questions],
        "titles": {identity: titles[identity] for identity in examined},
        "texts": sorted((passage.text for passage in passages), key=stable_fraction)[:16],
    }
    write_text(run.checkpoints / _PAPER, json.dumps(paper))


@dataclass
class Examiner:
    generated: list[ExamQuestion]
    own: list[ExamQuestion]
    texts: list[str]
    device: str | None

    def mark(self, run: Run, adapter: Path | None, file: Path) -> Marks:
        """Examine a run's model. `file` keeps its marks by hash, so each is measured only once."""
        known = json.loads(file.read_bytes())["marks"] if file.exists() else {}
        speaker = cache(lambda: load_speaker(run.load("run") or {}, adapter, self.device))
        questions = self.generated + self.own
        keys = [digest(repr((question.question, question.answers))) for question in questions]
        if new := {key: q for key, q in zip(keys, questions, strict=True) if key not in known}:
            answers = recall(speaker(), [question.question for question in new.values()])
            known |= {key: new[key].accepts(a) for key, a in zip(new, answers, strict=True)}
        pages = digest(repr(self.texts))
        if "general" not in known:
            known["general"] = general_loss(speaker())
        if pages not in known:
            rows = (
                speaker().token_losses(["\n"] * len(self.texts), self.texts) if self.texts else []
            )
            known[pages] = sum(map(sum, rows)) / max(1, sum(map(len, rows)))
        speaker.cache_clear()
        release_memory()
        marks = {key: known[key] for key in (*keys, "general", pages)}
        write_text(file, json.dumps({"version": VERSION, "marks": marks}))
        right, count = [known[key] for key in keys], len(self.generated)
        return Marks(right[:count], right[count:], known["general"], known[pages])


def examine(journal: Journal, config: Config) -> str | None:
    """Why the run's staged adapter must not be promoted; None if it passes."""
    run, output = journal.run, config.training.output_dir
    journal.stage("exam")
    paper = json.loads((run.checkpoints / _PAPER).read_bytes())
    generated = [ExamQuestion(**question) for question in paper["questions"]]
    own = read_questions(config.exam.questions) if config.exam.questions else []
    examiner = Examiner(generated, own, paper["texts"], config.training.device)
    base = f"base-{(run.load('run') or {})['revision']}-{int(config.training.use_4bit)}.json"
    marks = {
        "new": examiner.mark(run, staged_adapter(run), run.folder / "marks.json"),
        "base": examiner.mark(run, None, output / "cache" / base),
    }
    rivals = _rivals(output, run)
    for name, rival in rivals.items():
        try:
            with in_use(rival):
                marks[name] = examiner.mark(rival, rival.adapter, rival.folder / "marks.json")
        except (AgentError, OSError, RuntimeError) as error:
            journal.note(f"The {name} model does not load, so it is not compared: {error}")

    to_beat = {name: marks[name] for name in marks if name != "new"}
    if any(map(removed_pages, rivals.values())):
        to_beat = {}
        journal.note("An earlier model holds removed pages, so any sound model replaces it.")
    reason = fault(marks["new"], marks["base"], to_beat, config.study.enabled)
    _report(journal, marks, generated, paper["titles"], reason)
    return reason


def _rivals(output: Path, run: Run) -> dict[str, Run]:
    """The current model of this corpus, and the best other one, so that drops cannot add up."""
    current = current_model(output)
    kin = [r for r in stored_models(output) if corpus_of(r) == corpus_of(run)]
    rivals = {"current": current} if current and current in kin else {}
    # A model that was rolled back from, or that may not be used, sets no standard.
    older = [r for r in kin if current and r < current and r.outcome() == "promoted"]
    scores = {
        r: record["score"] for r in older if not removed_pages(r) and (record := r.load("exam"))
    }
    if scores:
        rivals["best"] = max(scores, key=scores.__getitem__)
    return rivals


def _score(right: Sequence[bool]) -> dict[str, int]:
    return {"correct": sum(right), "total": len(right)}


def _report(
    journal: Journal,
    marks: dict[str, Marks],
    generated: Sequence[ExamQuestion],
    titles: dict[str, str],
    reason: str | None,
) -> None:
    new, by_page = marks["new"], defaultdict(list)
    for question, right in zip(generated, new.generated, strict=True):
        by_page[question.page].append(right)
    pages = {identity: _score(right) for identity, right in by_page.items()}
    score = sum(new.generated) / max(1, len(new.generated))
    journal.run.store("exam", {"score": score, "pages": pages})
    missed = [identity for identity, right in by_page.items() if not all(right)]
    missed.sort(key=lambda identity: (sum(by_page[identity]) + 1) / (len(by_page[identity]) + 2))
    scores: dict[str, Any] = {
        name: {
            "generated": _score(own.generated),
            "own": _score(own.own) if own.own else None,
            "general_loss": own.general_loss if math.isfinite(own.general_loss) else None,
        }
        for name, own in marks.items()
    }
    journal.emit(
        "exam",
        passed=reason is None,
        reason=reason or "It is sound, and no worse than the models before it.",
        scores=scores,
        worst_pages=[{"identity": i, "title": titles[i], **pages[i]} for i in missed[:5]],
    )
