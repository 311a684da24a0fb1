"""Markdown with the secrets that must go, or with none. All of it is made up, and model-labelled.

`python -m tests.corpus.redaction` prints each file's score and its misses.
"""

import json
import re
from pathlib import Path

from agent.config import HldpConfig
from agent.redact.pages import redact
from agent.sources.markdown import file_page

HERE = Path(__file__).parent


def clean(markdown):
    return redact(file_page("Page.md", markdown, [], HldpConfig()))


def examples(file):
    """In a .txt file each line is one, with \\n for a line break and ⟦ ⟧ around what must go."""
    for line in file.read_text("utf-8").splitlines():
        if file.suffix == ".jsonl":
            row = json.loads(line)
            yield row["markdown"], [row["secret"]] if row["secret"] else []
        else:
            line = line.replace("\\n", "\n").replace("\\t", "\t")
            yield re.sub("[⟦⟧]", "", line), re.findall("⟦(.+?)⟧", line)


def is_right(markdown, secrets):
    _, text, found = clean(f"Before it.\n\n{markdown}\n\nAfter it.")
    if not secrets:
        return not found
    text = re.sub("(?i)password", "", text)  # It has a sword in it.
    return "After it." in text and not any(secret in text for secret in secrets)
