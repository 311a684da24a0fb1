"""Tells the stars, dollars, tildes and backticks that people typed from those that style text.

A typed mark is swapped for a noncharacter before parsing, and swapped back in the blocks.
"""

import re

from agent.sources.shapes import STRUCK

_SPECIAL = "\\*_~<>&[]|.)+#`$-\n"
_STAND_INS = "".join(chr(0xFDD0 + at) for at in range(len(_SPECIAL)))
_HIDE, _SHOW = str.maketrans(_SPECIAL, _STAND_INS), str.maketrans(_STAND_INS, _SPECIAL)
NONCHARACTER = re.compile("[\ufdd0-\ufdef]")

_STARS = re.compile(r"\*\**")
# In 40*30, COUNT(*) and logs-* a star neither opens nor closes.
_OPENS = re.compile(r"(?<![^\s(\[\"“‘（「~>：，。、；])\*(?![\s)\]/\\,;]|[.-]\w)(?<!\"\*(?=\"))")
_CLOSES = re.compile(r"(?<![\s(\[/\\=-])\*(?![\w(/\\]|\.\w)(?<!'\*(?='))(?<!\"\*(?=\"))")
_BULLET = re.compile(r"(?<!\S)(?<!\* )\*(?!\S| \*(?!\S))")
_TYPED_STARS = re.compile(
    r"(?<=[A-Za-z0-9)])\*++\d(?![\d.,]{0,20}+\*\*(?![\d*]))"  # x**2
    r"|(?<=[A-Za-z])\*\*[a-z]++[ ,][^*\n]{0,200}+(?<=[A-Za-z])\*\*[a-z]"  # x**y or a**b
    r"|(?:(?<=\()|(?<=, ))\*\*[a-z_]++\)(?!\*)"  # f(**options)
    r"|\*{4,}+\d{4}|(?<=\S )\*{4,}+(?![^\s.,])"  # ****1234, a masked word
    r"|\*\*/\*(?!\*)|(?<=/)\*\*/"  # src/**/*.py
)
# Maths has no space inside its dollars and no digit after them, and holds no styled text.
_MATHS_OR_DOLLAR = re.compile(
    r"\$(?:(\$[^$]++\$\$|(?!\s)(?:(?!~~|\*\*|\]\(\w+://)[^$\n`])++(?<!\s)\$(?!\d))|(?<!\\\$))"
)
_TILDE = re.compile(r"~(?<![~\\]~)(?!~)")  # 3~5 days
_CODE_OR_APOSTROPHE = re.compile(r"`(?:(?<![A-Za-z`]`)(`*+)[^`\n]*+`\1|(?<=[A-Za-z]`)(?=[a-z]))")
_DUNDER = re.compile(
    r"__(?<![\w\\]__)(?:[a-z_]++(?<=__)(?=\.\w|[(/])|(?:init|main|name|file|all|version)__)"
)
# Notion closes a style after a space or Chinese punctuation, where CommonMark sees none.
_STRAY_STARS = re.compile(r"(?<![\s*])\*{2,}+|\*{2,}+(?![\s*])|^\*{2,}+$", re.M)
_STRAY_STRIKE = re.compile(
    r"(?:~~(?![\s~])|(?<=[A-Za-z0-9])~~(?= \S))[^~]++~~|~~(?<= ~~) [^~]++(?<! )~~"
)


def hide(text: str) -> str:
    return text.translate(_HIDE)


def hide_match(match: re.Match[str]) -> str:
    return hide(match[0])


def show(text: str) -> str:
    return text.translate(_SHOW) if NONCHARACTER.search(text) else text


def hide_typed_marks(text: str) -> str:
    text = _MATHS_OR_DOLLAR.sub(lambda m: m[0] if m[1] else hide("$"), text)
    text = _CODE_OR_APOSTROPHE.sub(lambda m: hide("`") if m[0] == "`" else m[0], text)
    return _TILDE.sub(hide_match, _DUNDER.sub(hide_match, _hide_typed_stars(text)))


def _hide_typed_stars(text: str) -> str:
    opened = None

    def judge(run: re.Match[str]) -> str:
        nonlocal opened
        at = run.start()
        if text[at - 1] == "\\":
            return run[0]
        if len(run[0]) > 1:
            opened = at if len(run[0]) % 2 else opened
            return hide(run[0]) if _TYPED_STARS.match(text, at) else run[0]
        if opened is not None and _CLOSES.match(text, at):
            start, opened = opened, None
            if text.find("\n\n", start, at) < 0:
                return "*"
        if _OPENS.match(text, at):
            opened = at
            return "*"
        return "*" if _BULLET.match(text, at) else hide("*")

    return _STARS.sub(judge, text)


def apply_stray_marks(text: str) -> str:
    """Read the pairs of `~~` and `**` that the parser left in a block's text."""
    if "~~" in text:
        text = _STRAY_STRIKE.sub(STRUCK, text)
    if "**" in text and sum(len(run) // 2 for run in _STARS.findall(text)) % 2 == 0:
        text = _STRAY_STARS.sub("", text)
    return text
