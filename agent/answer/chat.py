"""A chat model to write answers with: one of our own, or another server's."""

import logging
import re
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import httpx

from agent.config import Config
from agent.errors import AgentError, InputError
from agent.model.files import locate
from agent.model.prompt import instruct_sibling
from agent.runs.folders import Run
from agent.runs.models import in_use

if TYPE_CHECKING:
    import torch

Messages = list[dict[str, str]]
Chat = Callable[[Messages, str], str]
"""Gives the reply to a message, after some earlier ones of ours. It is empty if cut short."""

REPLY_TOKENS = 320
_SERVER_SECONDS = 120
_SPARE_BYTES = 2**30
# A server tokenizes the whole prompt, control tokens included. A space of no width spoils them.
_CONTROL = re.compile(r"<(?=[^\s<>]{1,60}>)|\[(?=/?[A-Za-z][A-Z_\d]{2,40}\])")
logger = logging.getLogger(__name__)


def load_chat(config: Config, device: "torch.device | None", run: Run | None) -> Chat | None:
    """None if answers are to be quoted. `run` is the current model, if it may be used."""
    settings = config.answer
    if settings.model is False:
        return None
    if settings.base_url:
        return partial(
            _ask_server,
            settings.base_url.rstrip("/"),
            settings.model,
            config.secret("ANSWER_API_KEY"),
        )
    if device is None:
        return None
    base = run.record().model_name if run else config.training.model_name
    name = settings.model or instruct_sibling(base)
    try:
        return _load_local(name, device, run if name == base and not settings.model else None)
    except AgentError as error:
        if settings.model:
            raise
        logger.warning("Answers are quoted, as there is no chat model. %s", error)
        return None


def _load_local(name: str, device: "torch.device", run: Run | None) -> Chat | None:
    import numpy as np

    from agent.model.base import load_base
    from agent.model.generation import chat_parts, generate
    from agent.model.inference import load_inference_model
    from agent.model.memory import free_memory
    from agent.model.tokenizer import Tokenizer

    folder = locate(name, run.record().revision if run else None, key="answer.model")
    tokenizer = Tokenizer(folder)  # The base's, as an adapter's has our one-line template.
    if not tokenizer.hf.chat_template:
        raise InputError(f"{name} has no chat template. Set answer.model to an Instruct model.")
    size = sum(file.stat().st_size for file in folder.glob("*.safetensors"))
    room = free_memory(device) - _SPARE_BYTES
    if room < size / 2:
        logger.warning("Answers are quoted, as %s has no room for %s.", device, name)
        return None
    if run:
        with in_use(run):
            model = load_inference_model(run.record(), run.adapter, str(device)).model
    else:
        model = load_base(folder, device, use_4bit=room < size)

    def reply(earlier: Messages, message: str) -> str:
        before, after = chat_parts(tokenizer, earlier)
        prompt = np.concatenate([before, tokenizer.text(message), after])
        [tokens] = generate(model, tokenizer, [prompt], REPLY_TOKENS)
        return tokenizer.decode(tokens) if len(tokens) < REPLY_TOKENS else ""

    return reply


def _ask_server(
    url: str, model: str | None, key: str | None, earlier: Messages, message: str
) -> str:
    """A server that fails gives no reply, so that the answer is quoted."""
    messages = [*earlier, {"role": "user", "content": _CONTROL.sub("\\g<0>\u200b", message)}]
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    try:
        # Without `trust_env`, page text never passes through a proxy that the environment names.
        with httpx.Client(
            base_url=url, headers=headers, timeout=_SERVER_SECONDS, trust_env=False
        ) as server:
            root = "" if server.base_url.path != "/" else "v1/"
            model = model or server.get(f"{root}models").raise_for_status().json()["data"][0]["id"]
            request = {
                "model": model,
                "messages": messages,
                "temperature": 0,
                "max_tokens": REPLY_TOKENS,
            }
            response = server.post(f"{root}chat/completions", json=request).raise_for_status()
        [choice] = response.json()["choices"]
        text = str(choice["message"]["content"] or "").rpartition("</think>")[2]
        return "" if choice.get("finish_reason") == "length" else text.replace("\u200b", "")
    except (httpx.HTTPError, ValueError, LookupError, TypeError) as error:
        cause = getattr(getattr(error, "response", None), "status_code", type(error).__name__)
        logger.warning("The server at answer.base_url failed (%s), so the answer is quoted.", cause)
        return ""
