"""The models that answering uses. Each loads at its first use, on the GPU only if that is free."""

import logging
import os
import time
from functools import cached_property
from typing import TYPE_CHECKING, Any

from agent.config import Config
from agent.errors import AgentError
from agent.model.files import locate
from agent.runs.folders import Run
from agent.runs.models import in_use, require_current
from agent.runs.summary import SILENT_SECONDS, modified

if TYPE_CHECKING:
    import torch

    from agent.answer.chat import Chat
    from agent.model.encoders import Embedder, Reader, Reranker
    from agent.model.inference import InferenceModel

logger = logging.getLogger(__name__)
_LEAST_GPU_BYTES = 4 * 2**30
_LOADED = ("device", "embedder", "reranker", "reader", "chat", "trained")


class Models:
    def __init__(self, config: Config) -> None:
        # Read when torch loads. Its threads would otherwise spin for milliseconds beside a run.
        os.environ.setdefault("GOMP_SPINCOUNT", "3000")
        self._config, self._output = config, config.training.output_dir
        self.gpu_allowed, self.recall_on_cpu = True, False
        self.run: Run | None = None
        self.may_recite = True
        """The current model holds no removed page."""

    def refresh(self, run: Run | None, may_recite: bool) -> None:
        if (run, may_recite) != (self.run, self.may_recite):
            self.run, self.may_recite = run, may_recite
            self._unload("trained", "chat")
        self.follow_device()

    def follow_device(self) -> None:
        """Leave the GPU to a run, and come back after it."""
        if "device" in vars(self) and self.device != self._choose_device():
            self._unload(*_LOADED)

    def _unload(self, *names: str) -> None:
        if any([vars(self).pop(name, None) for name in names]):  # noqa: C419  Each must go.
            from agent.model.base import release_memory

            release_memory()

    def _has_gpu(self) -> bool:
        import torch

        return self._config.training.device != "cpu" and torch.cuda.is_available()

    def _choose_device(self) -> "torch.device":
        from agent.model.base import pick_device
        from agent.model.memory import free_memory

        beats = self._output.glob("runs/*/heartbeat")
        training = any(time.time() - modified(beat) < SILENT_SECONDS for beat in beats)
        if self.gpu_allowed and not training and self._has_gpu():
            device = pick_device(self._config.training.device)
            if self.on_gpu or free_memory(device) > _LEAST_GPU_BYTES:
                return device
        return pick_device("cpu")

    @cached_property
    def device(self) -> "torch.device":
        return self._choose_device()

    def _encoder(self, kind: str, key: str) -> Any:
        """None if it is turned off, or is the default and cannot be downloaded."""
        settings = self._config.answer
        if not (name := getattr(settings, key)):
            return None
        try:
            folder = locate(name, key=f"answer.{key}")
        except AgentError as error:
            if name != type(settings).model_fields[key].default:
                raise
            logger.warning("Answers are worse, and more are refused, without this model. %s", error)
            return None
        from agent.model import encoders

        return getattr(encoders, kind)(folder, self.device)

    @cached_property
    def embedder(self) -> "Embedder | None":
        return self._encoder("Embedder", "embedding_model")

    @cached_property
    def reranker(self) -> "Reranker | None":
        return self._encoder("Reranker", "reranker_model")

    @cached_property
    def reader(self) -> "Reader | None":
        return self._encoder("Reader", "reader_model") if self.reranker else None

    @cached_property
    def trained(self) -> "InferenceModel":
        run = require_current(self._output)
        from agent.model.inference import load_inference_model

        with in_use(run):
            return load_inference_model(run.record(), run.adapter, str(self.device))

    @property
    def on_gpu(self) -> bool:
        """Does not load torch to find out, if nothing else has."""
        return "device" in vars(self) and self.device.type == "cuda"

    @property
    def recalls_quickly(self) -> bool:
        """Whether a second query is worth its time. On a CPU it takes longer than all the rest."""
        return bool(self.run) and (self.on_gpu or self.recall_on_cpu)

    @cached_property
    def chat(self) -> "Chat | None":
        from agent.answer.chat import load_chat

        run = self.run if self.may_recite else None
        return load_chat(self._config, self._chat_device(), run)

    def _chat_device(self) -> "torch.device | None":
        """A chat model runs on a CPU only by choice, never because the GPU is taken."""
        settings = self._config.answer
        if settings.base_url or not (settings.model or self.on_gpu):
            return None
        return self.device if self.device.type == "cuda" or not self._has_gpu() else None
