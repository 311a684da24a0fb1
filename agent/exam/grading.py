"""Whether a model passes its exam."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

SIGNIFICANCE = 0.02
MOST_GENERAL_LOSS = 1.3
MOST_PAGE_LOSS = 1.1


@dataclass(frozen=True)
class Scores:
    generated: Sequence[bool]
    own: Sequence[bool]
    general_loss: float
    page_loss: float


def worse_beyond_noise(new: Sequence[bool], old: Sequence[bool]) -> bool:
    """A sign test on the questions where the two differ."""
    lost = sum(was and not now for now, was in zip(new, old, strict=True))
    differ = sum(now != was for now, was in zip(new, old, strict=True))
    # A small corpus gives too few questions for the test, which needs six to find anything.
    if sum(old) - sum(new) > max(2, len(new) / 2):
        return True
    return sum(math.comb(differ, k) for k in range(lost, differ + 1)) / 2**differ < SIGNIFICANCE


def rejection_reason(
    new: Scores, base: Scores, baselines: Mapping[str, Scores], replayed: bool
) -> str | None:
    """Why the new model fails, if it does. Without replay, losing general text is expected."""
    if not new.page_loss <= MOST_PAGE_LOSS * base.page_loss:
        return (
            f"It is broken: its loss on the pages is {new.page_loss:.2f}, against the base "
            f"model's {base.page_loss:.2f}. Lower training.learning_rate, or leave it automatic."
        )
    if replayed and not new.general_loss <= MOST_GENERAL_LOSS * base.general_loss:
        return (
            f"It has lost its language: its loss on general text is {new.general_loss:.2f}, "
            f"against the base model's {base.general_loss:.2f}. Lower training.learning_rate."
        )
    for name, baseline in baselines.items():
        for kind, ours, theirs in (
            ("your own", new.own, baseline.own),
            ("the generated", new.generated, baseline.generated),
        ):
            if worse_beyond_noise(ours, theirs):
                return (
                    f"It got {sum(ours)} of {kind} {len(ours)} questions right, and the {name} "
                    f"model {sum(theirs)}. Give it more time, or undo the last change of settings."
                )
    return None
