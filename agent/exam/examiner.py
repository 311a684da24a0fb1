"""The exam: the saved adapter is loaded again, and compared with the models that came before."""

import json
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from agent.config import Config
from agent.errors import AgentError, DeadEndError
from agent.exam.generation import generate_questions
from agent.exam.grading import Scores, rejection_reason
from agent.exam.questions import ExamQuestion, owners_questions
from agent.hashing import digest, stable_fraction
from agent.lessons.sampler import LessonSampler
from agent.model.base import release_memory
from agent.model.inference import InferenceModel, load_inference_model, recall
from agent.runs.cache import base_scores
from agent.runs.damage import damaged_file, read_json
from agent.runs.event_log import EventLog
from agent.runs.events import VERSION
from agent.runs.finalize import staged_adapter
from agent.runs.folders import Run
from agent.runs.models import current_model, in_use, stored_models
from agent.runs.removed import removed_pages
from agent.storage import write_text

_EXAM_SET = "paper.json"


def store_exam_set(
    run: Run, sampler: LessonSampler, identities: Sequence[str], tokens: int
) -> None:
    """Store the questions beside the staged adapter. A longer run affords more of them."""
    passages, pages = sampler.passage_set.passages, sampler.passage_set.pages
    questions = generate_questions(sampler, min(500, max(24, tokens // 4000)), identities)
    examined = {question.page for question in questions}
    titles = {identities[at]: p.title for at, p in zip(pages, passages, strict=True)}
    exam_set = {
        "questions": [asdict(question) for question in questions],
        "titles": {identity: titles[identity] for identity in examined},
        "texts": sorted((passage.text for passage in passages), key=stable_fraction)[:16],
    }
    write_text(run.checkpoints / _EXAM_SET, json.dumps(exam_set))


@dataclass
class Examiner:
    generated: list[ExamQuestion]
    own: list[ExamQuestion]
    texts: list[str]
    device: str | None

    def score(self, run: Run, adapter: Path | None, file: Path) -> Scores:
        """Examine a run's model. `file` keeps its results by hash, so each is measured once."""
        known = (read_json(file) or {}).get("marks", {})
        inference = cache(lambda: load_inference_model(run.record(), adapter, self.device))
        questions = self.generated + self.own
        keys = [digest(repr((question.question, question.answers))) for question in questions]
        if new := {key: q for key, q in zip(keys, questions, strict=True) if key not in known}:
            answers = recall(inference(), [question.question for question in new.values()])
            known |= {key: new[key].accepts(a) for key, a in zip(new, answers, strict=True)}
        pages = digest(repr(self.texts))
        if "general" not in known:
            known["general"] = general_loss(inference())
        if pages not in known:
            rows = (
                inference().token_losses(["\n"] * len(self.texts), self.texts) if self.texts else []
            )
            known[pages] = sum(map(sum, rows)) / max(1, sum(map(len, rows)))
        inference.cache_clear()
        release_memory()
        results = {key: known[key] for key in (*keys, "general", pages)}
        write_text(file, json.dumps({"version": VERSION, "marks": results}))
        right, count = [known[key] for key in keys], len(self.generated)
        return Scores(right[:count], right[count:], known["general"], known[pages])


def examine(log: EventLog, config: Config) -> str | None:
    """Why the run's staged adapter must not be promoted; None if it passes."""
    run, output = log.run, config.training.output_dir
    log.stage("exam")
    try:
        exam_set = json.loads((file := run.checkpoints / _EXAM_SET).read_bytes())
    except ValueError:
        raise DeadEndError(f"{file} is damaged. `run` or `train` starts afresh.") from None
    generated = [ExamQuestion(**question) for question in exam_set["questions"]]
    own = owners_questions(config)
    examiner = Examiner(generated, own, exam_set["texts"], config.training.device)
    results = {
        "new": examiner.score(run, staged_adapter(run), run.folder / "marks.json"),
        "base": examiner.score(run, None, base_scores(run)),
    }
    baselines = _baselines(output, run)
    for name, baseline in baselines.items():
        try:
            with in_use(baseline):
                results[name] = examiner.score(
                    baseline, baseline.adapter, baseline.folder / "marks.json"
                )
        except (AgentError, OSError, RuntimeError) as error:
            log.note(f"The {name} model does not load, so it is not compared: {error}")

    to_beat = {name: results[name] for name in results if name != "new"}
    if any(map(removed_pages, baselines.values())):
        to_beat = {}
        log.note("An earlier model holds removed pages, so any sound model replaces it.")
    reason = rejection_reason(results["new"], results["base"], to_beat, config.study.enabled)
    _report(log, results, generated, exam_set["titles"], to_beat, reason)
    return reason


def _baselines(output: Path, run: Run) -> dict[str, Run]:
    """The current model of this corpus, and the best other one, so that drops cannot add up."""
    current = current_model(output)
    whole = [r for r in stored_models(output) if not damaged_file(r.adapter)]
    kin = [r for r in whole if r.corpus == run.corpus]
    baselines = {"current": current} if current and current in kin else {}
    # A model that was rolled back from, or that may not be used, sets no standard.
    older = [r for r in kin if current and r < current and r.outcome() == "promoted"]
    scores = {
        r: record["score"] for r in older if not removed_pages(r) and (record := r.load("exam"))
    }
    if scores:
        baselines["best"] = max(scores, key=scores.__getitem__)
    return baselines


def _why_it_passed(new: Scores, to_beat: dict[str, Scores]) -> str:
    if not to_beat:
        return "It is sound, and it replaces models that hold removed pages."
    behind = any(
        sum(new.generated) < sum(old.generated) or sum(new.own) < sum(old.own)
        for old in to_beat.values()
    )
    if behind:
        return (
            "It is sound. It got fewer right than an earlier model, by no more than chance would."
        )
    return "It is sound, and no worse than the models before it."


def _score(right: Sequence[bool]) -> dict[str, int]:
    return {"correct": sum(right), "total": len(right)}


def _report(
    log: EventLog,
    results: dict[str, Scores],
    generated: Sequence[ExamQuestion],
    titles: dict[str, str],
    to_beat: dict[str, Scores],
    reason: str | None,
) -> None:
    new, by_page = results["new"], defaultdict(list)
    for question, right in zip(generated, new.generated, strict=True):
        by_page[question.page].append(right)
    pages = {identity: _score(right) for identity, right in by_page.items()}
    score = sum(new.generated) / max(1, len(new.generated))
    log.run.store("exam", {"score": score, "pages": pages})
    missed = [identity for identity, right in by_page.items() if not all(right)]
    missed.sort(key=lambda identity: (sum(by_page[identity]) + 1) / (len(by_page[identity]) + 2))
    scores: dict[str, Any] = {
        name: {
            "generated": _score(own.generated),
            "own": _score(own.own) if own.own else None,
            "general_loss": own.general_loss if math.isfinite(own.general_loss) else None,
        }
        for name, own in results.items()
    }
    log.emit(
        "exam",
        passed=reason is None,
        reason=reason or _why_it_passed(new, to_beat),
        scores=scores,
        worst_pages=[{"identity": i, "title": titles[i], **pages[i]} for i in missed[:5]],
    )


def general_loss(inference: InferenceModel) -> float:
    """The mean loss on short passages that have nothing to do with any workspace."""
    texts = (files("agent.exam") / "general.txt").read_text("utf-8").strip().split("\n\n")
    losses = [loss for row in inference.token_losses([""] * len(texts), texts) for loss in row]
    return sum(losses) / len(losses)
