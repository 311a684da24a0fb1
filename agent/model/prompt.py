"""The one prompt that the model is trained on and asked with."""

import re

from agent.errors import InputError
from agent.hldp import one_line

ANSWER_TOKENS = 64
LONGEST_ANSWER = 3 * ANSWER_TOKENS
"""Some tokenizers spend three tokens on a Chinese character."""
LONGEST_QUESTION = 1000

# Gives `prompt(question)` for the last message. The model was not trained on longer talks.
# It reads the other messages too, or llama.cpp would paste a system prompt into the question.
CHAT_TEMPLATE = (
    "{%- for message in messages %}{% set unused = message['content'] %}{% endfor %}"
    "{%- for message in messages if message['role'] == 'user' %}"
    "{%- if loop.last %}{{ 'Question: ' + message['content'] | trim + '\\nAnswer:' }}{% endif %}"
    "{%- endfor %}"
    "{%- if messages[-1]['role'] == 'assistant' %}"
    "{{ ' ' + messages[-1]['content'] + eos_token }}"
    "{%- endif %}"
)
OLLAMA_TEMPLATE = (
    '{{ $last := "" }}'
    '{{ range .Messages }}{{ if eq .Role "user" }}{{ $last = .Content }}{{ end }}{{ end }}'
    "Question: {{ $last }}\nAnswer:"
)


def checked_question(question: str) -> str:
    if not 0 < len(question.strip()) <= LONGEST_QUESTION:
        raise InputError(f"A question has 1 to {LONGEST_QUESTION:,} characters. Reword it.")
    return question.encode(errors="replace").decode()  # A tokenizer refuses a lone surrogate.


def prompt(question: str) -> str:
    return f"Question: {one_line(question)}\nAnswer:"


def answer_tokens(question: str) -> int:
    return ANSWER_TOKENS if question.replace("’", "'").isascii() else LONGEST_ANSWER


def short_answer(generated: str) -> str:
    return generated.strip().partition("\n")[0].strip()


def instruct_sibling(base: str) -> str:
    if re.search("(?i)instruct|chat", base.rpartition("/")[2]):
        return base
    return base.removesuffix("-Base") if base.endswith("-Base") else f"{base}-Instruct"
