"""CSV files, as Notion writes them and as a spreadsheet saves them again."""

import csv
import io
import re
from typing import IO

import webencodings

from agent.errors import InputError

_SAMPLE = 2**14
_STATED_DELIMITER = re.compile(r"\A\"?sep=.\"?\n")
csv.field_size_limit(2**25)


def table_rows(text: str) -> list[list[str]]:
    """The rows that hold anything, with any line above the header among them."""
    text = _STATED_DELIMITER.sub("", text)
    try:
        return _rows(text, max(",;\t", key=lambda delimiter: _fit(text[:_SAMPLE], delimiter)))
    except csv.Error as error:
        raise InputError(f"not a CSV table ({error}). Export it again.") from None


def _rows(text: str, delimiter: str) -> list[list[str]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    return list(filter(any, ([cell.strip() for cell in row] for row in reader)))


def _fit(text: str, delimiter: str) -> tuple[int, int]:
    """How many rows are as wide as the header, and how wide that is."""
    rows = from_header(_rows(text, delimiter)) or [[]]
    alike = sum(len(row) == len(rows[0]) for row in rows)
    return (alike, len(rows[0])) if len(rows[0]) > 1 else (0, 0)


def from_header(rows: list[list[str]]) -> list[list[str]]:
    """Less a caption above a header that other rows follow."""
    start = next((at for at, row in enumerate(rows[:5]) if sum(map(bool, row)) > 1), 0)
    wide = sum(len(row) > 1 for row in rows[start:])
    return rows[start:] if wide > 1 and 2 * wide > len(rows) - start else rows


def columns(table: IO[bytes]) -> list[str]:
    """The names in the header. The first column holds the titles."""
    text = webencodings.decode(table.read(_SAMPLE), "utf-8")[0].replace("\r\n", "\n")
    return next(iter(from_header(table_rows(text))), [])
