"""The one prompt that the model is trained on and asked with."""

from agent.errors import InputError
from agent.hldp import one_line
from agent.study.words import is_chinese

ANSWER_TOKENS = 40
LONGEST_QUESTION = 1000

# Gives `prompt(question)` for the last message. The model was not trained on longer talks.
CHAT_TEMPLATE = (
    "{%- for message in messages if message['role'] == 'user' %}"
    "{%- if loop.last %}{{ 'Question: ' + message['content'] | trim + '\\nAnswer:' }}{% endif %}"
    "{%- endfor %}"
    "{%- if messages[-1]['role'] == 'assistant' %}"
    "{{ ' ' + messages[-1]['content'] + eos_token }}"
    "{%- endif %}"
)


def checked_question(question: str) -> str:
    if not 0 < len(question.strip()) <= LONGEST_QUESTION:
        raise InputError(f"A question has 1 to {LONGEST_QUESTION:,} characters. Reword it.")
    return question.encode(errors="replace").decode()  # A tokenizer refuses a lone surrogate.


def prompt(question: str) -> str:
    return f"Question: {one_line(question)}\nAnswer:"


def answer_tokens(question: str) -> int:
    """How long an answer may be. Some tokenizers spend three tokens on a Chinese character."""
    return ANSWER_TOKENS * (3 if is_chinese(question) else 1)


def short_answer(generated: str) -> str:
    return generated.strip().partition("\n")[0].strip()
