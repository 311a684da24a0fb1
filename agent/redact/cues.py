"""Quick tests that let most text skip the rules."""

import re
from collections.abc import Callable

from pydantic_core import SchemaValidator, core_schema

_ASSERTION = re.compile(r"\(\?<?[!=](?:[^()]|\([^()]*\))*\)|\\b")


def cue(pattern: str) -> Callable[[str], bool]:
    """Whether text has the pattern, with its lookarounds and word boundaries left out.

    Pydantic's patterns run on Rust's regex engine, which takes all alternatives in one pass.
    `re` tries each of them at each character, and is far slower on a list of words.
    """
    schema = core_schema.str_schema(pattern=_ASSERTION.sub("", pattern))
    matches = SchemaValidator(schema).isinstance_python
    return lambda text: matches(text.encode(errors="replace"))  # It rejects lone surrogates.
