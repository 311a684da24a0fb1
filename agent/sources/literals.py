"""Keeps what people typed from being read as Markdown. Notion's export escapes nothing.

Such characters are swapped for noncharacters before parsing, and swapped back in the blocks.
"""

import re
from collections import Counter
from itertools import pairwise

_SPECIAL = "\\*_~<>&[]|.)+#`\n"
_STAND_INS = "".join(chr(0xFDD0 + at) for at in range(len(_SPECIAL)))
_HIDE, _SHOW = str.maketrans(_SPECIAL, _STAND_INS), str.maketrans(_STAND_INS, _SPECIAL)
_NONCHARACTER = re.compile("[\ufdd0-\ufdef]")

_FENCED = re.compile(
    r"^[ \t>]*+(?:[-*+] +|\d+\. +)?(`{3,}+(?![^\n`]*+`)|~{3,}+(?![^\n~]*+~))"
    r".*?(?:\n[ \t>]*+\1[`~]*+[ \t]*+$|\Z)",
    re.M | re.S,
)
_MATHS = re.compile(
    r"^( *+)(\$(?:\$ *+$|\$?\\begin\b)(?:[^$\n]|\n(?!\s*\n))*+(?<!\n\n)\$\$?)", re.M
)
_STARS = re.compile(r"\*\**")
_EMPHASIS = re.compile(
    r"(?<![^\s(\[\"“‘（「~>：，。、；])\*(?![\s)\]/\\,;]|\.\w)(?<!\"\*(?=\"))"  # It may open,
    r"|(?<![\s(\[/\\])\*(?![\w(/\\]|\.\w)(?<!'\*(?='))(?<!\"\*(?=\"))"  # close,
    r"|(?<!\S)\*(?!\S)"  # or be a bullet. In 40*30 and COUNT(*) it is none of these.
)
# x**2, ****1234, a masked word, src/**/*.py
_TYPED_STARS = re.compile(
    r"(?<=[A-Za-z0-9)])\*++\d|\*{4,}+\d{4}|(?<=\S )\*{4,}+(?![^\s.,])|\*\*/\*|(?<=/)\*\*/"
)
_TILDE = re.compile(r"~(?<![~\\]~)(?!~)")  # 3~5 days
_DUNDER = re.compile(r"__(?<![\w\\]__)[a-z_]++(?<=__)(?=\.\w|\()")
_NO_ITEM = re.compile(r"(\n[ >*-]*+(?:\d{4,}+(?=[.)] )|\d++(?=[.)]$)))([.)])", re.M)  # 2019. It
_PATH = re.compile(r"(?<![^\s(\[`])(?:[^\s\\(\[`]|\\[^\w\s]|\\_)*+\\[^\W_][^\s`*|\]]*+")
_DEFINITION = re.compile(r"^[ >*+\d.)-]*+(\[[^\[\]\n^][^\[\]\n]*+\]): *+(\S*)", re.M)
_LABEL = re.compile(r"\[[^\[\]\n]*+\]")
_OPENING = re.compile(r"<(?:!--|[?!]|([A-Za-z]\w*+)(?![:@+.-]))")
_CLOSING = re.compile(r"</(\w+)>")
_UNSEEN_ENDS = {"<!--": "-->", "<script": "</script>", "<style": "</style>"}
_UNSEEN_MARK = re.compile("|".join([*_UNSEEN_ENDS, *_UNSEEN_ENDS.values()]), re.I)
_NEVER_CLOSED = {
    "aside",
    "br",
    "col",
    "dd",
    "dt",
    "hr",
    "img",
    "li",
    "p",
    "source",
    "td",
    "th",
    "tr",
}

_NOTIONS_OWN_OR_BRACKET = re.compile(
    r"(^[ >-]*+(?:</?(?:aside|details)> *+)?<img src=[^<>\n]*+>|^[ >-]*+<(?:aside|details)>"
    r"|</(?:aside|details|summary)> *+$|(?:^|(?<=<details>)) *+<summary>|<https?://[^\s<>]*+>)|<"
)
_LINE_WITH_BRACKET = re.compile(r"\n[^\n<]*+<.*")
_NO_LINK = re.compile(r"\](?=\([^\s()./:#]++\))")  # handlers[i](event)
_NO_BLOCK = re.compile(r"(\n *+)(\+|>(?=[^\s>]))")  # Notion writes `- ` and `> `.
_PAGE_TARGET = re.compile(r"\]\((?!\w+://)[^\s\]]{0,4000}?%20[0-9a-f]{32}(?:_all)?\.(?:md|csv)\)")
_EXPORTED_TABLE = re.compile(r"\| --- \|\n(?: *\| (?:.*\n){0,50}?.* \|(?:\n|\Z))+")
_BREAK_IN_CELL = re.compile(r"(?<! \|)\n+|<br ?/?>")
_TABLE = re.compile(
    r"^([^|\n]*+\|.*+)\n([ >]*+\|?(?: *+:?-++:? *+\|?)++ *+)$((?:\n[^|\n]*+\|.*+)*+)", re.M
)
_NO_BORDER = (re.compile(r"`[^`]*+`|\[[^\[\]]*+\]"), re.compile(r"(?<=\S)\|++(?=\S)| \|\|+ "))


def hide(text: str) -> str:
    return text.translate(_HIDE)


def show(text: str) -> str:
    return text.translate(_SHOW) if _NONCHARACTER.search(text) else text


def protect(markdown: str, exported: bool) -> str:
    """`exported` says that Notion wrote the text."""
    markdown, parts, at = _NONCHARACTER.sub("", markdown), [], 0
    if not exported:
        markdown = _unused_definitions(_unclosed_elements(markdown))
    for code in _FENCED.finditer(markdown) if "```" in markdown or "~~~" in markdown else ():
        parts += [_prose(markdown[at : code.start()], exported), code[0]]
        at = code.end()
    return "".join([*parts, _prose(markdown[at:], exported)])


def _prose(text: str, exported: bool) -> str:
    if "$" in text:
        text = _MATHS.sub(lambda m: m[1] + hide(m[2].replace("\n" + m[1], "\n")), text)
    if exported:
        # Notion leaves brackets bare in a link's target, and line breaks in a table's cell.
        text = _PAGE_TARGET.sub("](page.md)", text)
        if "| --- |" in text:
            text = _EXPORTED_TABLE.sub(lambda rows: _BREAK_IN_CELL.sub(" ", rows[0]), text)
    if "|" in text:
        text = _TABLE.sub(_whole_cells, text)
    text = "\n" + text  # Patterns that start with a character are the fastest.
    if exported:
        text = _LINE_WITH_BRACKET.sub(_typed_brackets, text)
        for mark in "\\_&":
            text = text.replace(mark, hide(mark))
        text = _NO_BLOCK.sub(lambda m: m[1] + hide(m[2]), _NO_LINK.sub(_hidden, text))
        if "]:" in text:
            text = _DEFINITION.sub(lambda m: m[0].replace("[", hide("["), 1), text)
    elif "\\" in text:  # A backslash before a letter escapes nothing, so its word is a path.
        text = _PATH.sub(_hidden, text)
    text = _TILDE.sub(_hidden, _DUNDER.sub(_hidden, _STARS.sub(_stars, text)))
    return _NO_ITEM.sub(lambda m: m[1] + hide(m[2]), text)[1:]


def _stars(run: re.Match[str]) -> str:
    text, at = run.string, run.start()
    typed = _TYPED_STARS.match(text, at) if len(run[0]) > 1 else not _EMPHASIS.match(text, at)
    return hide(run[0]) if typed and text[at - 1] != "\\" else run[0]


def _typed_brackets(line: re.Match[str]) -> str:
    return "\n" + _NOTIONS_OWN_OR_BRACKET.sub(lambda m: m[1] or hide("<"), line[0][1:])


def _hidden(match: re.Match[str]) -> str:
    return hide(match[0])


def _whole_cells(table: re.Match[str]) -> str:
    """A parser drops the cells beyond the header's, so a row keeps only as many borders."""
    width = table[2].strip(" >").strip("|").count("|")

    def mend(row: str) -> str:
        head, inner, tail = row.replace("\\|", hide("|")).partition("|")
        if head.strip(" >"):
            head, inner, tail = "", "", head + inner + tail
        cells, end = tail.rstrip().removesuffix("|"), "|" * tail.rstrip().endswith("|")
        for rule in _NO_BORDER:
            if cells.count("|") > width:
                mended = rule.sub(lambda m: m[0].replace("|", hide("|")), cells)
                cells = mended if mended.count("|") >= width else cells
        *first, last = cells.split("|", width)
        return head + inner + "|".join([*first, last.replace("|", hide("|"))]) + end

    if "|" not in table[2]:
        return table[0]
    return "\n".join([mend(table[1]), table[2], *map(mend, table[3].split("\n")[1:])])


def _unclosed_elements(markdown: str) -> str:
    """`<script>` or `<!--` with no end is a word, and would take the rest of the page along."""
    if "<" not in markdown:
        return markdown
    last_end = {match[1].lower(): match.start() for match in _CLOSING.finditer(markdown)}
    # The text of a comment, script or style is dropped, so its end must be the very next mark.
    marks = pairwise(_UNSEEN_MARK.finditer(markdown))
    unseen = {a.start() for a, b in marks if b[0].lower() == _UNSEEN_ENDS.get(a[0].lower())}

    def judge(match: re.Match[str]) -> str:
        name, at = (match[1] or "").lower(), match.start()
        if match[0].lower() in _UNSEEN_ENDS:
            closed = at in unseen
        else:
            closed = name in _NEVER_CLOSED or last_end.get(name, -1) > at
        return match[0] if closed else hide("<") + match[0][1:]

    return _OPENING.sub(judge, markdown)


def _unused_definitions(markdown: str) -> str:
    """`[Portal]: address` shows nothing in Markdown. If no link uses it, it was meant as text."""
    if "]:" not in markdown:
        return markdown
    uses = Counter(map(str.casefold, _LABEL.findall(markdown)))

    def judge(line: re.Match[str]) -> str:
        is_markup = uses[line[1].casefold()] > 1 or line[2] in ("#", "<>")  # Those are comments.
        return line[0] if is_markup else line[0].replace("[", hide("["), 1)

    return _DEFINITION.sub(judge, markdown)
