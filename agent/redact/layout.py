"""Secrets whose label stands apart: over a table's column, or above a list."""

import re

from agent.hldp import pipe_cells, pipe_row
from agent.redact.labelled import TOKEN, token_at
from agent.redact.labels import Label, as_label
from agent.redact.values import (
    MASK,
    digits_at,
    is_field_value,
    is_phrase,
    is_value,
    looks_like_password,
    looks_random,
    looks_secret,
)

_BULLET = re.compile(r"\s*(?:\d{1,3}[.)] |[-*•] |\[[ x]\] )?")
_NAMED = re.compile(r"[^:：=]{1,60}?(?:[:=] | [-–—=] |：)\s*")
# What a list under "Passwords" may also state.
_POLICY = re.compile(
    r"(?i)\b(?:user(?:name)?|url|host|tools?|owner|length|rota\w+|expir\w+|policy|notes?|status|ssid"
    r"|standard|tips?|contact|questions|rules?|min\w*|max\w*|review|storage|sharing|help|manager"
    r"|why|how|what|where|when|who|do|don't|good|bad|important|remember|warning)\W*$"
)


def hide_in_tables(lines: list[str], found: list[str]) -> list[str]:
    """Hide the cells below a column's label, or else beside a row's. Adds to `found`."""
    result, delimiter = [], ""
    columns: list[Label | None] = []
    for line in lines:
        if not (delimiter and delimiter in line):
            delimiter, columns = _delimiter(line), []
        cells = (
            (pipe_cells(line) if delimiter == "|" else line.split(delimiter)) if delimiter else []
        )
        plain = [cell.strip(' "') for cell in cells]
        if not any(plain):
            result.append(line)
            continue
        is_header = not columns
        row = as_label(plain[0]) if delimiter == "|" else None
        if is_header:
            is_sideways = row and len(plain) == 2 and _is_beside(plain[0], plain[1], row)
            columns = [None if is_sideways else as_label(cell) for cell in plain]
            if not is_sideways:
                result.append(line)
                continue
        hidden = list(cells)
        for at, (cell, column) in enumerate(zip(plain, columns, strict=False)):
            label = column or (row if at and not columns[0] else None)
            judge = is_field_value if column else is_value
            if label and (delimiter == "|" or len(cells) == len(columns)) and judge(cell, label):
                hidden[at] = MASK
                found.append(label.name)
        joined = pipe_row(hidden) if delimiter == "|" else delimiter.join(hidden)
        result.append(line if hidden == cells else joined)
    return result


def _delimiter(line: str) -> str:
    if line.lstrip().startswith("|"):
        return "|"
    is_names = re.fullmatch(r"\"?[\w -]{1,30}\"?(?:([,;\t])\"?\w[\w -]{0,30}\"?)+", line)
    return is_names[1] if is_names else ""


def _is_beside(heading: str, cell: str, label: Label) -> bool:
    """In a first row, `| Password | hunter2 |` states one, and `| Password | Owner |` does not."""
    unlike_heading = cell.islower() and not heading.islower()
    return cell == MASK or unlike_heading or looks_secret(cell, label)


def hide_listed(line: str, label: Label, is_next: bool, is_item: bool, found: list[str]) -> str:
    """A line below a label. `is_next` says that it comes at once, as a single value would."""
    start = _BULLET.match(line).end()  # type: ignore[union-attr]
    rest = line[start:].rstrip()
    named = _NAMED.match(rest)
    value = rest[named.end() :] if named else rest
    is_policy = named and _POLICY.search(named[0])
    is_listed = label.plural and (named or is_item) and not is_policy
    is_plain = value.isalpha() and value.islower()
    is_words = len(value.split()) <= 3 and (named or is_plain or (is_next and value[-1:].isdigit()))
    is_words = is_words and not value.endswith(".") and is_phrase(value, label, after_verb=True)
    is_code = digits_at(value, 0, label) == value and not re.fullmatch(r"\d{0,3}|20\d\d", value)
    if (is_listed or (is_next and not named)) and (is_words or is_code):
        found.append(label.name)
        return line[: start + len(rest) - len(value)] + MASK

    def hide(token: re.Match[str]) -> str:
        word = token_at(token[0], 0)
        if word == value and label.name == "password" and not is_policy:
            is_secret = looks_secret(word, Label("password", direct=is_next and not named))
        else:
            is_secret = looks_like_password(word) or (word == value and looks_random(word))
        if not is_secret:
            return token[0]
        found.append(label.name)
        return MASK + token[0][len(word) :]

    head = start + len(rest) - len(value)
    return line[:head] + TOKEN.sub(hide, line[head:])
