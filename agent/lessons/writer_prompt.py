"""Questions by a writer: what the instruction model is told, and which of its questions count."""

import re
from collections.abc import Iterator

from agent.lessons.language import language_of
from agent.lessons.passages import Passage
from agent.lessons.sampler import Written
from agent.words import contains, is_chinese, terms, units

REPLY_TOKENS = 96
_PAIR = re.compile(r"^\W*Q\W\s*(.{4,200}?[?？])\s*A\W\s*(.+)", re.MULTILINE)
_TASK = (
    "Write the questions that a colleague might ask and that the sentence answers. Word each one "
    "differently, with synonyms, and say what it is about. Copy each answer from the sentence."
)
_TASK_CHINESE = (
    "写出同事可能会问、而且这句话能回答的问题。"
    "每个问题换一种说法，并说明问的是什么。答案从句子里照抄。"
)
_EXAMPLE = (
    Passage("She replaces it every 6 years.", "Workshop", "", "Nora Vale looks after the lathe."),
    "Q: How often does the workshop get a new lathe? A: every 6 years\n"
    "Q: What is the lifespan of our lathe? A: 6 years\n"
    "Q: After how long will Nora swap the machine out? A: 6 years\n"
    "Q: When is the lathe due for renewal? A: every 6 years",
)
_EXAMPLE_CHINESE = (
    Passage("她每6年更换一次。", "车间", "", "车床由林晓负责保养。"),
    "Q: 车间多久换一台新车床？ A: 每6年\n"
    "Q: 我们的车床能用几年？ A: 6年\nQ: 林晓隔多长时间换机器？ A: 6年",
)
Chat = list[dict[str, str]]


def request(passage: Passage) -> str:
    before = f"Context: {passage.before}\n" if passage.before else ""
    after = "\nWrite in the language of the sentence." * (language_of(passage) == "other")
    return f"Page: {passage.setting}\n{before}Sentence: {passage.text}{after}"


def example_chat(chinese: bool) -> Chat:
    """The start of the chat, which all passages in a language share."""
    task, (passage, reply) = (_TASK_CHINESE, _EXAMPLE_CHINESE) if chinese else (_TASK, _EXAMPLE)
    return [
        {"role": "system", "content": task},
        {"role": "user", "content": request(passage)},
        {"role": "assistant", "content": reply},
    ]


def is_worth_writing(passage: Passage) -> bool:
    """Rules word cells and properties well enough."""
    return not passage.field and len(units(passage.text)) > (5 if is_chinese(passage.text) else 3)


def answered_questions(reply: str, passage: Passage) -> Written:
    return list(dict(_answered(reply, passage)).items())


def _answered(reply: str, passage: Passage) -> Iterator[tuple[str, str]]:
    """Those whose answer, as the writer gives it, is in the passage and not in the question."""
    own = set(terms(passage.text))
    for question, answer in _PAIR.findall(reply):
        news = set(terms(answer)) - set(terms(question))
        if news and len(news & own) >= 0.6 * len(news):
            exact = contains(passage.text, answer)
            yield question, answer.strip() if exact else min(news & own, key=lambda t: (-len(t), t))
