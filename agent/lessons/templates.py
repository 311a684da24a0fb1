"""Questions made by rule. They need not be graceful: what teaches is that no two are alike."""

import re
from collections.abc import Callable, Sequence
from random import Random
from typing import NamedTuple

from agent.lessons.language import Language, language_of
from agent.lessons.passages import Passage
from agent.lessons.spans import Kind, Span, spans
from agent.words import is_chinese, is_function_word, keywords, words

Related = Callable[[str], Sequence[str]]
"""Gives words that are close in meaning to a word."""

SWAP = 0.3
STRAY = 0.25
_ENGLISH: dict[Kind, str] = {
    "time": "When|When|What day|What time|On what date|In which year|How often|Since when",
    "duration": "How long|How long|How many|How much time|How soon|How quickly|After how long",
    "money": "How much|How much|What amount|What|How much money|What price",
    "number": "How many|How many|How much|What|Which|What number|How large",
    "person": "Who|Who|Who|What|Which|Where|Which person|To whom|What is the name of",
    "name": "What|What|Which|Which|Where|Who|What is the name of|What do we call",
    "thing": "What|What|Which|How|Why|Where|What kind of|Tell me|Explain",
}
_CHINESE: dict[Kind, str] = {
    "time": "是什么时候|在哪天|是几点|什么时间|是哪一年",
    "duration": "要多久|是多长时间|有几天|是多少",
    "money": "是多少钱|要花多少|是多少",
    "number": "是多少|有多少|有几个",
    "person": "是谁|找谁|是哪位|叫什么",
    "name": "叫什么|是什么|是哪个|在哪里|叫什么名字",
    "thing": "是什么|是谁|怎么办|在哪里|是哪个|为什么|有什么要求|找谁",
}
_VERBS = "is|is|is the|is the|is our|are|was|do we|do I|does|does the|did|can I|should I|||"
_JOINTS = "the|the|of|of the|for|to|in|a|on|at|our|with|when|that|if|is|do we|we|I|my|get"
_ENDINGS = "?|?|?|?|?|?|?|?|?|?|?|?| called?|"
_LEANING = re.compile(
    r"\b(?:its?|they|their|them|he|his|him|she|her|this|that|these|those)\b", re.I
)
_ABOUT: dict[Language, str] = {
    "english": "What is {}?|Who is {}?|Tell me about {}.|What do we know about {}?|{}?",
    "chinese": "{}是什么？|介绍一下{}。|{}指的是什么？|关于{}有什么说明？",
    "other": "{}?",
}


class Question(NamedTuple):
    text: str
    cues: list[str]
    """The page's own words in it, which have to point at one passage alone."""
    answer: str
    """The part of the passage that is asked for; empty if that is all of it."""


class QuestionTemplates:
    def __init__(self, related: Related, common_words: Sequence[str]) -> None:
        self.related, self.common_words = related, common_words

    def ask(self, passage: Passage, rng: Random) -> Question:
        language = language_of(passage)
        if passage.field:
            cues, answer, kind = _field_cues(passage, rng)
        else:
            marked = spans(passage.text)
            if marked and rng.random() < 0.06:
                name = passage.text[slice(*rng.choice(marked)[:2])]
                form = _one_of(_ABOUT[language], rng)
                return Question(form.format(name), [name], "")
            cues, answer, kind = _sentence_cues(passage, marked, rng)
        frame = {"english": self._english, "chinese": self._chinese, "other": self._unframed}
        return Question(frame[language](cues, kind, rng), cues, answer)

    def vary(self, question: str, rng: Random) -> str:
        """A written question with some words dropped or swapped."""
        first, *rest = question.rstrip("?").split(" ")
        if not rest or rng.random() < 0.25:
            return question
        kept = [self._swap(word, rng) for word in rest if rng.random() > 0.12]
        return " ".join([first, *kept]) + "?"

    def _swap(self, word: str, rng: Random) -> str:
        if rng.random() > SWAP or is_function_word(word):
            return word
        near = [other for other in self.related(word) if not is_function_word(other)] or [word]
        return near[int(len(near) * rng.random() ** 2)]  # The nearest come up most.

    def _english(self, cues: list[str], kind: Kind, rng: Random) -> str:
        said = [self._swap(word, rng) for word in cues]
        # Real questions hold words that the page does not, which must not lead the model astray.
        while self.common_words and rng.random() < STRAY:
            said.insert(rng.randint(0, len(said)), rng.choice(self.common_words))
        opening = _one_of(_ENGLISH[kind], rng)
        parts = [opening]
        if len(said) > 1 and opening in ("Which", "What", "How many") and rng.random() < 0.5:
            parts.append(said.pop(rng.randrange(len(said))))
        parts.append(_one_of(_VERBS, rng))
        for at, word in enumerate(said):
            parts += [_one_of(_JOINTS, rng), word] if at and rng.random() < 0.3 else [word]
        text = " ".join(filter(None, parts)) + _one_of(_ENDINGS, rng)
        return text.lower() if rng.random() < 0.05 else text

    def _chinese(self, cues: list[str], kind: Kind, rng: Random) -> str:
        said = [self._swap(word, rng) + _one_of("|||的", rng) for word in cues]
        opening = _one_of("||||请问|我们的", rng)
        ending = _one_of(_CHINESE[kind], rng)
        return f"{opening}{''.join(said).removesuffix('的')}{ending}？"

    def _unframed(self, cues: list[str], kind: Kind, rng: Random) -> str:
        """The cues alone: words of another language would teach questions that nobody asks."""
        return " ".join(cues) + _one_of("?|?|?|", rng)


def _one_of(choices: str, rng: Random) -> str:
    return rng.choice(choices.split("|"))


def _cue_words(text: str, rng: Random) -> list[str]:
    found = []
    for at, word in enumerate(keywords(text)):
        if is_chinese(word):
            while len(word) > 4:  # Word boundaries are unknown, so cut anew each time.
                size = rng.choice([2, 2, 3, 4]) if len(word) > 5 else 2
                found.append(word[:size])
                word = word[size:]
        elif at == 0 and word.istitle() and rng.random() < 0.7:
            word = word.lower()
        found.append(word)
    return found


def _some(cues: list[str], count: int, rng: Random) -> list[str]:
    return [cues[at] for at in sorted(rng.sample(range(len(cues)), min(count, len(cues))))]


def _sentence_cues(
    passage: Passage, marked: list[Span], rng: Random
) -> tuple[list[str], str, Kind]:
    text = passage.text
    if marked and rng.random() < 0.85:
        start, end, kind = rng.choice(marked)
        answer, rest = text[start:end], f"{text[:start]} {text[end:]}"
    else:
        answer, rest, kind = "", text, "thing"
    cues = _some(_cue_words(rest, rng), rng.randint(2, 5), rng)
    # A sentence that says "it" or "they" is asked about in the words of the one before.
    leans = len(cues) < 3 or _LEANING.search(text[:35])
    for source, probs, most in (
        (passage.before, 0.7 if leans else 0.25, 3),
        (passage.after, 0.12, 2),
        (passage.heading, 0.3, 2),
        (passage.title, 0.4, 2),
    ):
        if rng.random() < probs:
            extra = _some(_cue_words(source, rng), rng.randint(1, most), rng)
            extra = [word for word in extra if word not in cues and word not in answer]
            cues = extra + cues if rng.random() < 0.5 else cues + extra
    if rng.random() < 0.4:
        rng.shuffle(cues)
    return cues, answer, kind


def _field_cues(passage: Passage, rng: Random) -> tuple[list[str], str, Kind]:
    assert passage.field
    subject, name, value = passage.field
    kind: Kind
    if rng.random() < 0.25:
        given, answer, kind = value, subject, "name"
    else:
        given, answer, kind = (
            subject,
            value,
            next((span.kind for span in spans(f"a {value}")), "thing"),
        )
    names = _cue_words(name, rng) or [name]
    groups = [_some(names, rng.randint(1, len(names) + 1), rng), words(given)[:8]]
    if rng.random() < 0.4:
        setting = _cue_words(f"{passage.before} {passage.heading} {passage.title}", rng)
        groups.append(
            _some([word for word in setting if word.lower() not in subject.lower()], 1, rng)
        )
    rng.shuffle(groups)
    return [word for group in groups for word in group], answer, kind
