"""All that can be known of a run before its weights are loaded."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from agent.config import Config
from agent.model.base import compute_dtype, load_shape, pick_device
from agent.model.tokenizer import Encoder
from agent.pipeline.snapshot import StoredPage
from agent.study.chance import stable_fraction
from agent.training.documents import Document
from agent.training.feed import Source, rotating
from agent.training.memory import Footprint, Layout, best_pass_tokens
from agent.training.plan import Plan, expected_speed, make_plan
from agent.training.splitting import Splitter


@dataclass(frozen=True)
class Course:
    config: Config
    encoder: Encoder
    footprint: Footprint
    plan: Plan
    pages: list[StoredPage]
    """Those that are trained."""
    corpus_tokens: int
    native: Source
    validation: list[Document]
    held_out: int
    longest: int
    """The most tokens in a document."""
    speed: float
    """A guess at tokens a second."""

    def layout(self, free: int) -> Layout:
        settings, best = self.config.training, best_pass_tokens(self.footprint.device)
        most = settings.batch_size * settings.max_seq_length if settings.batch_size else math.inf
        # A batch may run half a document over its size, which should not cost a second pass.
        batch = self.plan.step_tokens + self.longest
        return self.footprint.fit(int(min(best, most, batch)), self.longest, free)


def design_course(
    pages: Sequence[StoredPage], config: Config, model: Path, seconds: float, plan: Plan | None
) -> Course:
    """Tokenize the pages and, unless a resumed run brings its `plan`, fit one to them."""
    settings = config.training
    device, shape, encoder = pick_device(settings.device), load_shape(model), Encoder(model)
    footprint = Footprint(shape, device, compute_dtype(device), settings.use_4bit, settings.lora_r)
    trained, held_out = _hold_out(pages, settings.validation_fraction)
    tokens = list(encoder.pages(page.text for page in trained))
    corpus_tokens, speed = sum(map(len, tokens)), expected_speed(footprint)

    lightest = min(1.0, max(page.weight for page in trained))
    weighed = sum(len(t) * page.weight for t, page in zip(tokens, trained, strict=True)) / lightest
    wanted = _wanted_tokens(math.ceil(weighed))
    plan = plan or make_plan(settings, wanted, speed * seconds, shape.hidden_size)

    limit = min(settings.max_seq_length, plan.step_tokens, shape.max_position_embeddings)
    split = Splitter(encoder, limit)
    documents, owners = [], []
    while tokens:  # Popping keeps one copy of the corpus in memory, not two.
        parts = list(map(Document, split(tokens.pop())))
        documents += parts
        owners += [len(tokens)] * len(parts)
    weights = [trained[owner].weight for owner in owners]
    unseen = encoder.pages(page.text for page in held_out)
    return Course(
        config=config,
        encoder=encoder,
        footprint=footprint,
        plan=plan,
        pages=trained,
        corpus_tokens=corpus_tokens,
        native=Source(1.0, rotating(documents, weights, owners, settings.seed)),
        validation=[Document(part) for page in unseen for part in split(page)],
        held_out=len(held_out),
        longest=max(len(document.tokens) for document in documents),
        speed=speed,
    )


def _wanted_tokens(corpus_tokens: int) -> int:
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
