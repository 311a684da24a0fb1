"""All that can be known of a run before its weights are loaded."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from agent.config import Config
from agent.hashing import stable_fraction
from agent.model.base import load_model_config, pick_device
from agent.model.tokenizer import Tokenizer
from agent.runs.snapshot import StoredPage
from agent.training.dataloader import rotating
from agent.training.documents import Document
from agent.training.memory import Footprint, best_pass_tokens
from agent.training.plan import Plan, expected_speed, make_plan
from agent.training.splitting import Splitter

NATIVE_SHARE = 0.08
REPLAY_SHARE = 0.15
QUICK_TOKENS = {"cpu": 250_000, "cuda": 4_000_000}
"""What takes minutes, not hours."""
LESSON_TOKENS = 40
"""Roughly what one more lesson costs, with its share of the rest."""


@dataclass(frozen=True)
class TrainingSetup:
    config: Config
    tokenizer: Tokenizer
    footprint: Footprint
    plan: Plan
    pages: list[StoredPage]
    """Those that are trained."""
    corpus_tokens: int
    documents: list[Document]
    owners: list[int]
    """For each document, the index of its page."""
    reserved: Sequence[str]
    """The user's own exam questions, which are never lessons."""
    validation: list[Document]
    held_out: int
    longest: int
    """The most tokens in a document."""
    speed: float
    """A guess at tokens a second."""

    @property
    def shares(self) -> dict[str, float]:
        study = self.config.study
        native = NATIVE_SHARE if study.native_share is None else study.native_share
        if not study.enabled:
            return {"native": 1.0}
        replay = min(REPLAY_SHARE, 1 - native)
        return {"native": native, "lessons": round(1 - native - replay, 6), "replay": replay}

    def native(self, page_weights: Sequence[float]) -> Callable[[int], Iterator[Document]]:
        weights = [page_weights[owner] for owner in self.owners]
        return rotating(self.documents, weights, self.owners, self.config.training.seed)

    def coverage(self, tokens: float) -> str | None:
        """A warning, if `tokens` are far fewer than the corpus calls for."""
        share = tokens / _wanted_tokens(self.corpus_tokens, self.config.study.enabled)
        if share >= 0.5:
            return None
        each = tokens / len(self.pages)
        needed = (
            LESSON_TOKENS if self.config.study.enabled else self.corpus_tokens / len(self.pages)
        )
        reach = "every page" if each >= needed else f"about {each / needed:.0%} of the pages"
        return (
            f"This run gives the pages {share:.1%} of the study that they call for: {each:,.0f} "
            f"tokens a page, reaching {reach}. Allow more time, or narrow the corpus."
        )

    @property
    def pass_tokens(self) -> int:
        settings = self.config.training
        most = settings.batch_size * settings.max_seq_length if settings.batch_size else math.inf
        best = best_pass_tokens(self.footprint.device, self.plan.step_tokens, self.longest)
        return int(min(best, most))


def make_setup(
    pages: Sequence[StoredPage],
    config: Config,
    model: Path,
    seconds: float,
    processes: int,
    plan: Plan | None,
    reserved: Sequence[str] = (),
) -> TrainingSetup:
    """Tokenize the pages and, unless a resumed run brings its `plan`, fit one to them."""
    settings = config.training
    device, model_config, tokenizer = (
        pick_device(settings.device),
        load_model_config(model),
        Tokenizer(model),
    )
    footprint = Footprint.of(model_config, device, settings)
    trained, held_out = _hold_out(pages, settings.validation_fraction)
    tokens = list(tokenizer.pages(page.text for page in trained))
    corpus_tokens, speed = sum(map(len, tokens)), expected_speed(footprint)

    lightest = min(1.0, max(page.weight for page in trained))
    weighed = sum(len(t) * page.weight for t, page in zip(tokens, trained, strict=True)) / lightest
    wanted = _wanted_tokens(math.ceil(weighed), config.study.enabled, QUICK_TOKENS[device.type])
    plan = plan or make_plan(settings, wanted, speed * seconds, processes, model_config.hidden_size)

    limit = min(settings.max_seq_length, plan.step_tokens, model_config.max_position_embeddings)
    split = Splitter(tokenizer, limit)
    documents, owners = [], []
    while tokens:  # Popping keeps one copy of the corpus in memory, not two.
        parts = list(map(Document, split(tokens.pop())))
        documents += parts
        owners += [len(tokens)] * len(parts)
    unseen = tokenizer.pages(page.text for page in held_out)
    return TrainingSetup(
        config=config,
        tokenizer=tokenizer,
        footprint=footprint,
        plan=plan,
        pages=trained,
        corpus_tokens=corpus_tokens,
        documents=documents,
        owners=owners,
        reserved=reserved,
        validation=[Document(part) for page in unseen for part in split(page)],
        held_out=len(held_out),
        longest=max(min(limit, 256), *(len(document.tokens) for document in documents)),
        speed=speed * processes,
    )


def _wanted_tokens(corpus_tokens: int, study: bool, quick: int = QUICK_TOKENS["cpu"]) -> int:
    """A small corpus gets more for each of its tokens, as long as that stays `quick`."""
    if study:
        return max(25 * corpus_tokens, min(100 * corpus_tokens, quick))
    return max(3 * corpus_tokens, min(20 * corpus_tokens, 100_000))


def _hold_out(
    pages: Sequence[StoredPage], fraction: float
) -> tuple[list[StoredPage], list[StoredPage]]:
    """Chosen by a hash of the identity, so that the same pages are held out every night."""
    count = min(len(pages) - 1, math.ceil(fraction * len(pages)))
    if not count:
        return list(pages), []
    ranked = sorted(pages, key=lambda page: stable_fraction(page.identity))
    return ranked[count:], ranked[:count]
