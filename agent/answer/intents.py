"""What kind of message a question is, as far as its wording tells."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from agent.answer.types import Turn
from agent.words import is_chinese, keywords

_CONTEXT_TURNS = 3
_SMALL_TALK = {
    "thanks": r"thanks?|thank you|thx|ty|cheers|appreciated?|danke|merci"
    r"|gracias|bedankt|[谢多感]谢|辛苦|ありがとう(?:ございま[すし]た?)?",
    "goodbye": r"(?:good)?bye|see (?:you|ya)|good ?night"
    r"|talk (?:to you )?later|再见|拜拜|さようなら",
    "hello": r"hi|hiya|hello|hey|heya|howdy|yo|hallo|hoi|hola"
    r"|bonjour|(?:good )?(?:morning|afternoon"
    r"|evening)|how are (?:you|things)(?: doing)?|how(?:'s| is) it going|what's up|are you there"
    r"|[你您早]上?好|[下中]午好|晚上好|在吗|在不在|嗨|哈喽|こんにちは|こんばんは|おはよう(?:ございます)?"
    r"|(?:who|what) are you|what (?:can|do) you (?:do|help(?: me)? with)|how can you help(?: me)?"
    r"|what can i ask(?: you)?|^help$|你是谁|你[能会](?:帮我)?[做干]些?什么",
    "okay": r"ok(?:ay)?|got it|great|perfect|cool|nice|awesome|brilliant|understood|makes sense"
    r"|好的|明白|知道|收到|了解",
}
_PATTERNS = {
    kind: re.compile(rf"(?<![a-z])(?:{pattern})(?![a-z])") for kind, pattern in _SMALL_TALK.items()
}
_COURTESY = re.compile(
    r"\b(?:helps?|helpful|helped|useful|lot|everyone|guys|team|folks|friend|mate|bot|today|good"
    r"|well|day|weekend|need(?:ed)?|exactly|super|answers?|later|tomorrow|time|million|bunch)\b"
    r"|[啦呀啊哈哦嗯哟]|大家|非常|帮忙|帮助|太好"
)
_REPLIES = {
    "thanks": ("You're welcome.", "不客气。"),
    "goodbye": ("Goodbye.", "再见。"),
    "hello": (
        "Hello! Ask me about anything in the team's pages, and I'll show you where it says so.",
        "你好！团队页面里的内容都可以问我，我会注明出处。",
    ),
    "okay": ("Ask again any time.", "有问题随时再问。"),
}
_GREETING = re.compile(r"(?i)^(?:hi|hello|hey|thanks|你好|您好)(?: there| all)?\s*[,，!！.。:]\s*")
_FOLLOWS = re.compile(
    r"(?i)^\W*(?:and|but|so|also|or|then|same|what about|how about|what if|why not|how come)\b"
    r"|\b(?:they|them|their|theirs|he|she|him|her|his|those|these|its|else|instead|either|ones)\b"
    r"|(?<!how long does )(?<!is )\bit\b|\bis it\b(?! (?:ok|okay|possible|allowed|true|fine)\b)"
    r"|\b(?:that|this|there|one|then|too)\W*$|\b(?:is|does|of|for|about|in|was|do) that\b"
    r"|^那|呢[？?]?$|[他她它]|这个|那个|那里|那边|それ"
)
_SUMMARY = re.compile(
    r"(?i)(?:(?:can|could) you |please )?(?:give me )?(?:an? )?(?:quick |short |brief )?"
    r"(?:summari[sz]e|summary of|sum up|overview of|gist of|tl;?dr(?: of| on)?|run-?down (?:of|on)"
    r"|tell me about|what'?s the deal with)|in a nutshell"
    r"|in short|总结一下|总结|概括一下|概括|简单介绍一?下|介绍一下"
)
_RECENT_EDITS = re.compile(
    r"(?i)\b(?:changed?|changes|new|edited|edits|updated|updates|added|modified)\b.*\b(?:today|"
    r"yesterday|recently|lately|(?:this|last|past)(?: few| \d+)? (?:days?|weeks?|month))\b"
    r"|\brecent(?:ly)? (?:changes|changed|edit|update)"
    r"|(?:最近|[这本上]周|今天|昨天).*(?:更新|改动|修改|改了|变化)"
)
_ABOUT_PAGES = re.compile(
    r"(?i)\b(?:pages?|wiki|handbook|workspace|docs?|notion|anything|what(?:'s| has| was)? "
    r"(?:changed|new|been))\b|页面|文档|百科|知识库|内容|什么"
)
_CHECKBOX = re.compile(r"\s*- \[([ x])\] ")
_UNDONE = re.compile(
    r"(?i)\b(?:left|remain\w*|outstanding|still|open|pending"
    r"|unfinished|yet|to do)\b|n['’]t|\bnot\b|[没未剩]"
)
_DONE = re.compile(r"(?i)\b(?:done|finished|completed?|ticked|checked|already)\b|已经?|做完|完成")


@dataclass(frozen=True)
class Request:
    own: str
    """The question, less any greeting."""
    earlier: str | None = None
    """The questions that it follows on."""

    @classmethod
    def of(cls, question: str, history: Sequence[Turn] = ()) -> "Request":
        """`earlier` goes back to the last question that stood by itself."""
        asked = [turn.question for turn in history if not small_talk(turn.question)]
        chain: list[str] = []
        for earlier in reversed(asked[-_CONTEXT_TURNS:]):
            chain.insert(0, earlier[-300:].encode(errors="replace").decode())
            if not is_follow_up(earlier):
                break
        return cls(_GREETING.sub("", question) or question, " ".join(chain) or None)

    @property
    def subject(self) -> str:
        """What is to be summed up, or else the whole question."""
        rest = _SUMMARY.sub(" ", self.own).strip(" ?.？。:,")
        return rest if _SUMMARY.search(self.own) and keywords(rest) else self.own

    @property
    def is_summary(self) -> bool:
        return self.subject != self.own

    @property
    def query(self) -> str:
        return f"{self.earlier} {self.subject}" if self.earlier else self.subject


def small_talk(message: str) -> str | None:
    """The reply, if the message is a greeting or the like and nothing more."""
    rest, kinds = message.casefold().replace("’", "'").strip(" .!?"), []
    for kind, pattern in _PATTERNS.items():
        rest, count = pattern.subn(" ", rest)
        kinds += [kind] * count
    if not kinds or keywords(_COURTESY.sub(" ", rest)):
        return None
    return _REPLIES[kinds[0]][is_chinese(message)]


def is_follow_up(question: str) -> bool:
    return bool(_FOLLOWS.search(question)) or len(keywords(question)) < 2 - is_chinese(question)


def asks_what_changed(question: str) -> bool:
    """The pages do not say when they were edited."""
    return bool(_RECENT_EDITS.search(question) and _ABOUT_PAGES.search(question))


def checklist_part(question: str, text: str) -> str | None:
    """The open or the ticked items of a to-do list, if that is what the question asks for."""
    wanted = " " if _UNDONE.search(question) else "x" if _DONE.search(question) else None
    lines = text.split("\n")
    marks = [match and match[1] for match in map(_CHECKBOX.match, lines)]
    if not wanted or wanted not in marks or not re.search(r"(?i)what|which|any|什么|哪", question):
        return None
    return "\n".join(
        line for line, mark in zip(lines, marks, strict=True) if mark in (None, wanted)
    )
