"""Keeps what people typed from being read as Markdown. Notion's export escapes nothing."""

import re
from collections import Counter
from itertools import pairwise

from agent.sources.ids import TARGET_END
from agent.sources.marks import NONCHARACTER, hide, hide_match, hide_typed_marks

_FENCED = re.compile(
    r"^[ \t>]*+(?:[-*+] +|\d+\. +)?(`{3,}+(?![^\n`]*+`)|~{3,}+(?![^\n~]*+~))"
    r".*?(?:\n[ \t>]*+\1[`~]*+[ \t]*+$|(\Z))",
    re.M | re.S,
)
_MATHS = re.compile(
    r"^( *+)(\$\$ *+\n *+(?=\S)(?:[^$]|(?<=\\)\$)*+\$\$(?= *+$)"
    r"|\$(?:\$ *+$|\$?\\begin\b)(?:[^$\n]|\n(?!\s*\n))*+(?<!\n\n)\$\$?)",
    re.M,
)
# 2019. That was the year, or a number with nothing after it.
_NO_ITEM = re.compile(
    r"(\n(?:[ >*+-]|\d{1,3}[.)] |\[\^\w++\]: )*+(?:\d{4,}+(?=[.)] )|\d++(?=[.)]$)))([.)])", re.M
)
_PATH = re.compile(r"(?<![^\s(\[`])(?:\\\\\w|(?:[^\s\\(\[`]|\\[^\w\s]|\\_)*+\\[^\W_])[^\s`*|\]]*+")
_DEFINITION = re.compile(r"^[ >*+\d.)-]*+(\[[^\[\]\n^][^\[\]\n]*+\]): *+(\S*)", re.M)
_LABEL = re.compile(r"\[[^\[\]\n]*+\]")
_OPENING = re.compile(r"<(?:!--|[?!]|([A-Za-z]\w*+)(?![:@+.-]))")
_CLOSING = re.compile(r"</(\w+)>")
_UNSEEN_ENDS = {"<!--": "-->", "<script": "</script>", "<style": "</style>"}
_UNSEEN_MARK = re.compile(f"(?<!`)(?:{'|'.join([*_UNSEEN_ENDS, *_UNSEEN_ENDS.values()])})", re.I)
_NEVER_CLOSED = re.compile("aside|br|col|d[dt]|hr|img|li|p|source|t[dhr]")

_NOTIONS_OWN_OR_BRACKET = re.compile(
    r"(^[ >-]*+(?:</?(?:aside|details)> *+)?<img src=\"[^<>\n]*+>|<https?://[^\s<>]*+>"
    r"|(?:^[ >-]*+<(?:aside|details)>|(?:^|(?<=<details>)) *+<summary>)(?! \w)"
    r"|</(?:aside|details|summary)> *+$)|<"
)
_LINE_WITH_BRACKET = re.compile(r"\n[^\n<]*+<.*")
# A real target has a scheme, a folder with an escape in it, or a file's suffix.
_NO_LINK = re.compile(r"\](?=\((?![^\s()]*?\.[a-zA-Z]\w{1,9}\))(?!/)[^\s():#%]{1,200}+\))")
# Notion writes `- ` and `> `, and never opens a second block on an item's line.
_NO_BLOCK = re.compile(
    r"(\n *+)((?:> )?\+|>(?=[^\s>])|(?:- |\d+\. )(?:\[[ x]\] )? *+(?:[>+]|[-*#](?= )|\d+[.)](?= )))"
)
_LAST_HASH = re.compile(r"#(?<= #)#*+ *+$", re.M)
_TILDES = re.compile(r"~~~~*+")
_PAGE_TARGET = re.compile(r"\]\((?!\w+://)[^\s\]]{0,4000}?" + TARGET_END)
_EXPORTED_TABLE = re.compile(r"\| --- \|\n(?: *\| (?:.*\n){0,50}?.* \|(?:\n|\Z))+")
_BREAK_IN_CELL = re.compile(r"(?<! \|)\n+|<br ?/?>")
_TABLE = re.compile(
    r"^([^|\n]*+\|.*+)\n([ >]*+\|?(?: *+:?-++:? *+\|?)++ *+)$((?:\n[^|\n]*+\|.*+)*+)", re.M
)
_NO_BORDER = (
    re.compile(r"`[^`]*+`|\[[^\[\]]*+\]"),
    re.compile(r"(?<=\S)\|++(?=\S)| \|\|+ "),
    re.compile(r"(?<=\S)\||\|(?=\S)"),
)


def protect(markdown: str, exported: bool) -> str:
    """Hide the typed characters. `exported` says that Notion wrote the text."""
    markdown, parts, at = NONCHARACTER.sub("", markdown), [], 0
    if exported:
        markdown = _TILDES.sub(_tildes, markdown)
    else:
        markdown = _unused_definitions(_unclosed_elements(markdown))
    for code in _FENCED.finditer(markdown) if "```" in markdown or "~~~" in markdown else ():
        if exported and code[2] is not None:  # Notion closes its fences, so this one was typed.
            break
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
        text = _unescaped(text)
    elif "\\" in text:  # A backslash before a letter escapes nothing, so its word is a path.
        text = _PATH.sub(hide_match, text)
    return _NO_ITEM.sub(lambda m: m[1] + hide(m[2]), hide_typed_marks(text))[1:]


def _unescaped(text: str) -> str:
    """Hide all the Markdown that Notion never writes."""
    if "<" in text:
        text = _LINE_WITH_BRACKET.sub(_typed_brackets, text)
    for mark in ["\\", "_", "&", "```"]:
        text = text.replace(mark, hide(mark))
    text = _NO_BLOCK.sub(lambda m: m[0][:-1] + hide(m[0][-1]), _NO_LINK.sub(hide_match, text))
    text = _LAST_HASH.sub(hide_match, text)
    if "]:" in text:
        text = _DEFINITION.sub(lambda m: m[0].replace("[", hide("["), 1), text)
    return text


def _tildes(run: re.Match[str]) -> str:
    """Never a fence. `~~~5 days~~` strikes out `~5 days`, and four may join two strikes."""
    if len(run[0]) == 3 and run.string[run.end() : run.end() + 1].isalnum():
        return "~~" + hide("~")
    return hide(run[0]) if not run.string[run.start() - 1 : run.start()].strip() else run[0]


def _typed_brackets(line: re.Match[str]) -> str:
    return "\n" + _NOTIONS_OWN_OR_BRACKET.sub(lambda m: m[1] or hide("<"), line[0][1:])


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
            closed = bool(_NEVER_CLOSED.fullmatch(name)) or last_end.get(name, -1) > at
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
