"""What a model says from memory alone."""

from collections.abc import Sequence
from importlib.resources import files

from agent.model.trained import Speaker
from agent.study.prompt import answer_tokens, prompt, short_answer


def recall(speaker: Speaker, questions: Sequence[str]) -> list[str]:
    answers: dict[str, str] = {}
    for most in set(map(answer_tokens, questions)):
        asked = [question for question in questions if answer_tokens(question) == most]
        texts = speaker.continue_texts([prompt(question) for question in asked], most)
        answers.update(zip(asked, map(short_answer, texts), strict=True))
    return [answers[question] for question in questions]


def general_loss(speaker: Speaker) -> float:
    """The mean loss on short passages that have nothing to do with any workspace."""
    texts = (files("agent.study") / "general.txt").read_text("utf-8").strip().split("\n\n")
    losses = [loss for row in speaker.token_losses([""] * len(texts), texts) for loss in row]
    return sum(losses) / len(losses)
