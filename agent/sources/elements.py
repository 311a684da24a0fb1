"""The HTML that Markdown may hold."""

import html
import re

from agent.sources.shapes import STRUCK, table

# Only HTML's own elements are markup: `<name>` and `List<String>` are text.
_ELEMENT = re.compile(
    r"</?(a|abbr|b|big|blockquote|br|caption|center|cite|code|col|colgroup|dd|del|div|dl|dt|em"
    r"|figcaption|figure|font|h[1-6]|hr|i|iframe|img|ins|kbd|li|mark|ol|p|picture|pre|s|section"
    r"|small|source|span|strong|sub|summary|sup|table|tbody|td|tfoot|th|thead|tr|u|ul|video"
    r"|BR)(?:\s[^<>]*)?/?>"
)
_BREAKS = re.compile(r"br|BR|p|div|li|h\d|d[dt]|tr|summary|figcaption")
_UNSEEN = re.compile(r"<!--.*?(?:-->|\Z)|<(script|style)\b.*?(?:</\1>|\Z)", re.S)
FOLDS = re.compile(r"<(/?)(aside|details)\b[^<>]*>")
_HTML_TABLE = re.compile(r"<table\b.*?(?:</table>|\Z)", re.S)
_STRUCK = re.compile(r"<(s|del|strike)(?:\s[^<>]*)?>(?:(?!</?\1\b).)*+</\1>", re.S | re.I)


def without_elements(source: str) -> str:
    def gap(element: re.Match[str]) -> str:
        if element[0] == "<sup>":  # 10³ must not become 103.
            return "^"
        if not _BREAKS.fullmatch(element[1]):
            return ""
        return "\n" if element[1].lower() == "br" else "\n\n"

    return _ELEMENT.sub(gap, _STRUCK.sub(STRUCK, _UNSEEN.sub("", source)))


def _pipe_table(match: re.Match[str]) -> str:
    rows = [
        [html.unescape(without_elements(cell)) for cell in re.split(r"<t[dh]\b[^<>]*>", row)[1:]]
        for row in re.split(r"<tr\b[^<>]*>", match[0])[1:]
    ]
    return f"\n\n{table(rows, header=True).text}\n\n"


def pipe_tables(source: str) -> str:
    return _HTML_TABLE.sub(_pipe_table, _UNSEEN.sub("", source))
