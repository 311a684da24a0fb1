"""config.json: its keys, their defaults, and loading with every fault reported at once."""

import json
import os
from collections.abc import Iterable, Mapping
from datetime import datetime
from difflib import get_close_matches
from io import StringIO
from pathlib import Path
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from dotenv import dotenv_values
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    PrivateAttr,
    ValidationError,
    ValidationInfo,
)
from pydantic_core import to_jsonable_python

from agent.errors import InputError
from agent.storage import decode

FILE_NAME = "config.json"
EMBEDDING_MODEL = "sentence-transformers/paraphrase-multilingual-mpnet-base-v2"
READER_MODEL = "google/flan-t5-large"
RERANKER_MODEL = "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1"


def _anchored(path: Path, info: ValidationInfo) -> Path:
    base: Path = info.context or Path.cwd()
    return Path(os.path.abspath(base / path.expanduser()))


def _model(name: str, info: ValidationInfo) -> str:
    folder = _anchored(Path(name), info)
    return str(folder) if folder.is_dir() or name.startswith((".", "~")) else name


def _cron(expression: str) -> str:
    try:
        CronSim(expression, datetime.now())
    except CronSimError as error:
        raise ValueError(f'{error}; a cron line has five fields, as in "0 2 * * *"') from None
    return expression


def _timezone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError('not a time zone; use a name such as "Asia/Shanghai"') from None
    return name


Location = Annotated[Path, Field(strict=False), AfterValidator(_anchored)]
ModelName = Annotated[str, Field(min_length=1), AfterValidator(_model)]
OptimizerName = Literal["adamw", "adamw8bit", "muon"]
Precision = Literal["f16", "q8_0"]
WebAddress = Annotated[str, Field(pattern=r"^https?://\S+$")]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, strict=True, validate_default=True, allow_inf_nan=False
    )


class NotionConfig(Section):
    enabled: bool = True
    """False: `run` and `serve` do not sync, and use the mirror as it is."""
    roots: list[str] = []
    """Ids or URLs of the subtrees to sync. Empty: all that is shared with the integration."""
    exclude: list[str] = []
    """Ids or URLs of subtrees to leave out."""
    base_url: WebAddress = "https://api.notion.com"
    """Where the Notion API answers."""
    requests_per_minute: PositiveInt = 180
    """Notion allows 180, and 600 on business plans."""


class CorpusConfig(Section):
    dir: Location = Path("corpus")
    """The folder of pages."""
    exclude: list[str] = []
    """Globs, relative to the folder, of files that are neither trained nor searched."""
    weights: dict[str, NonNegativeFloat] = {}
    """Glob to how often its files are trained, against 1 for the rest. The last match counts."""


class HldpConfig(Section):
    default_persona: str | None = None
    """The persona of a page that names none."""
    persona_properties: list[str] = ["Persona", "人格体", "人格体编号", "负责Agent"]
    """Properties that give `PERSONA`."""
    quality_properties: list[str] = ["Quality", "质量"]
    """Properties that state a page's quality."""
    quality_high_values: list[str] = ["high", "高"]
    """Their values that give `QUALITY_HIGH`."""
    cognitive_jump_properties: list[str] = ["emergence", "涌现"]
    """Properties that become `COGNITIVE_JUMP`."""
    cognitive_jump_markers: list[str] = [
        "Insight", "Cognitive jump", "认知跳跃", "认知跃迁", "核心认知",
    ]  # fmt: skip
    """Headings of sections, toggles and callouts that become `COGNITIVE_JUMP`."""
    causal_chain_properties: list[str] = ["trigger", "触发"]
    """Properties that become `CAUSAL_CHAIN`."""
    causal_chain_markers: list[str] = ["Causal chain", "Why chain", "因果链"]
    """Headings that become `CAUSAL_CHAIN`."""
    thinking_markers: list[str] = ["Thinking", "Reasoning", "思维链", "思考过程"]
    """Headings that become `THINKING`."""


class TrainingConfig(Section):
    model_name: ModelName = "Qwen/Qwen2.5-3B"
    """The base model: a Hub id or a local folder."""
    use_4bit: bool = True
    """Hold the base model in NF4 with double quantization."""
    lora_r: PositiveInt = 64
    """LoRA rank."""
    lora_alpha: PositiveInt | None = None
    """LoRA alpha. Automatic: the rank."""
    learning_rate: PositiveFloat | None = None
    """Peak rate. Automatic: by the model's width."""
    warmup_steps: NonNegativeInt | None = None
    """Automatic: a twentieth of the run, 100 at most."""
    max_seq_length: Annotated[int, Field(ge=32)] = 2048
    """Longer pages are split at block boundaries."""
    batch_size: PositiveInt | None = None
    """A pass takes at most this many times `max_seq_length` tokens. Automatic: by free memory."""
    gradient_accumulation: PositiveInt | None = None
    """Passes in a step. With neither this nor `batch_size`, step size follows the run's length."""
    max_steps: PositiveInt | None = None
    """Fixes the run's length in optimizer steps."""
    max_tokens: PositiveInt | None = None
    """Fixes the run's length in tokens."""
    max_minutes: PositiveFloat | None = None
    """An automatic length is cut to end by then; a fixed one pauses."""
    save_steps: PositiveInt | None = None
    """Steps between checkpoints. Automatic: every five minutes."""
    output_dir: Location = Path("output")
    """Where runs and the current model are kept."""
    device: Annotated[str, Field(pattern=r"^(cpu|cuda(:\d+)?)$")] | None = None
    """`cpu`, `cuda` or `cuda:N`. Automatic: the first GPU, if there is one."""
    processes: Annotated[int, Field(ge=1, le=64)] | None = None
    """How many GPUs of this machine to use, from `device` on. Automatic: one, or a launcher's."""
    deepspeed: bool = False
    """Slice AdamW's state across the processes, with ZeRO-2. Needs `hldp-agent[deepspeed]`."""
    optimizer: OptimizerName = "adamw"
    """`adamw`, `adamw8bit` (the least memory) or `muon`."""
    validation_fraction: Annotated[float, Field(ge=0, lt=1)] = 0
    """Share of pages held out, whose loss is reported. The model does not learn them."""
    keep_models: PositiveInt = 5
    """How many adapters are kept."""
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    """Seeds the adapter's first values and the order of the data."""


class StudyConfig(Section):
    enabled: bool = True
    """False trains on the native pages alone."""
    native_share: Annotated[float, Field(ge=0, le=1)] | None = None
    """Share of tokens that are native pages."""
    writer_model: ModelName | Literal[False] | None = None
    """The local model that writes questions. Automatic: on a GPU, the base's Instruct sibling."""


class ExamConfig(Section):
    enabled: bool = True
    """False promotes every finished run."""
    questions: Location | None = None
    """A JSON Lines file of your own questions, which are never trained on."""


class ExportConfig(Section):
    to: Location | None = None
    """A folder that is kept holding the current model. Null: only `export` writes one."""
    format: Literal["merged", "gguf"] = "gguf"
    """`gguf` for llama.cpp and Ollama, `merged` for vLLM and transformers."""
    precision: Precision = "f16"
    """Of a GGUF file: `f16`, or `q8_0` at half the size."""


class AnswerConfig(Section):
    model: ModelName | Literal[False] | None = None
    """The chat model that writes answers; false quotes them. Automatic: on a GPU only."""
    base_url: WebAddress | None = None
    """An OpenAI-compatible server to write them instead. It is sent page text."""
    embedding_model: ModelName | Literal[False] = EMBEDDING_MODEL
    """Finds sections by their meaning. False: by keywords alone."""
    reranker_model: ModelName | Literal[False] = RERANKER_MODEL
    """Judges which section answers, if any does. False: the share of the question's words does."""
    reader_model: ModelName | Literal[False] = READER_MODEL
    """Beside the reranker, tells a section that has the fact from one on its subject."""
    keep_days: NonNegativeFloat = 30
    """How long `serve` stores refused questions, and answers that were marked wrong."""


class ScheduleConfig(Section):
    cron: Annotated[str, AfterValidator(_cron)] = "0 2 * * *"
    """When `serve` starts a run."""
    timezone: Annotated[str, AfterValidator(_timezone)] | None = None
    """The zone that `cron` is read in. Automatic: the machine's."""
    window_hours: PositiveFloat = 5
    """A scheduled run ends this long after its slot."""
    sync_minutes: NonNegativeFloat = 15
    """How often `serve` picks up edits by day, without training. 0 is never."""
    webhook_url: WebAddress | None = None
    """Gets a POST, with no page text, when a run fails, is rejected or is promoted."""


class DashboardConfig(Section):
    host: str = "127.0.0.1"
    """Any address but loopback needs `DASHBOARD_TOKEN`."""
    port: Annotated[int, Field(ge=0, le=65535)] = 8765
    """0 takes any free port."""


class Config(Section):
    notion: NotionConfig
    corpus: CorpusConfig
    hldp: HldpConfig
    training: TrainingConfig
    study: StudyConfig
    exam: ExamConfig
    export: ExportConfig
    answer: AnswerConfig
    schedule: ScheduleConfig
    dashboard: DashboardConfig
    _folder: Path = PrivateAttr(default_factory=Path.cwd)

    @property
    def folder(self) -> Path:
        """Where relative paths start, and where `.env` lies."""
        return self._folder

    def secret(
        self, name: Literal["NOTION_TOKEN", "DASHBOARD_TOKEN", "ASK_TOKEN", "ANSWER_API_KEY"]
    ) -> str | None:
        file = self.folder / ".env"
        text = _text(file) if file.is_file() else ""
        stored = dotenv_values(stream=StringIO(text), interpolate=False)
        return (os.environ.get(name) or stored.get(name) or "").strip() or None


def load_config(
    file: Path | None = None, overrides: Iterable[str] = (), missing_ok: bool = False
) -> Config:
    """Read `file`, else ./config.json if there is one, with `section.key=value` overrides."""
    path = (file or Path(FILE_NAME)).absolute()
    values = _read(path) if path.exists() or (file and not missing_ok) else {}
    return make_config(_overridden(values, overrides), path.parent)


def starter_values(overrides: Iterable[str] = ()) -> dict[str, Any]:
    """What `init` writes: the keys that people change first."""
    shown = {
        "notion": ("roots", "exclude"),
        "corpus": ("dir", "exclude", "weights"),
        "training": ("model_name", "use_4bit", "max_minutes", "output_dir"),
        "schedule": ("cron", "timezone", "window_hours"),
        "dashboard": ("host", "port"),
    }
    values = {
        name: {key: to_jsonable_python(_fields(name)[key].default) for key in keys}
        for name, keys in shown.items()
    }
    return _overridden(values, overrides)


def _overridden(values: dict[str, Any], overrides: Iterable[str]) -> dict[str, Any]:
    for override in overrides:
        name, equals, text = override.partition("=")
        section, dot, key = name.partition(".")
        if not (equals and dot):
            raise InputError(f"--set takes section.key=value, not {override!r}.")
        if isinstance(values.setdefault(section, {}), dict):
            values[section][key] = _json_or_text(text)
    return values


def make_config(values: Mapping[str, Any], folder: Path | None = None) -> Config:
    """Check `values`, laid out as in config.json. A null is the same as a key left out."""
    folder = folder or Path.cwd()
    sections: dict[str, Any] = {name: {} for name in Config.model_fields}
    for name, section in values.items():
        if isinstance(section, Mapping):
            known = _fields(name)
            sections[name] = {k: v for k, v in section.items() if v is not None or k not in known}
        elif section is not None:
            sections[name] = section
    try:
        config = Config.model_validate(sections, context=folder)
    except ValidationError as error:
        faults = "".join(f"\n  {_describe(fault)}" for fault in error.errors())
        raise InputError(f"The config has faults. Mend them and try again:{faults}") from None
    config._folder = folder
    return config


def _text(path: Path) -> str:
    try:
        return decode(path.read_bytes())
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _read(path: Path) -> dict[str, Any]:
    try:
        values = json.loads(_text(path))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. `init` writes one.") from None
    except ValueError as error:
        raise InputError(
            f"{path} is not valid JSON: {error}. JSON has no comments, and no comma before a "
            "closing bracket."
        ) from None
    if not isinstance(values, dict):
        raise InputError(f'{path} must hold one JSON object, such as {{"training": {{}}}}.')
    return values


def _json_or_text(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text


def _fields(section: str) -> dict[str, Any]:
    field = Config.model_fields.get(section)
    return getattr(field and field.annotation, "model_fields", {})


def _describe(fault: Mapping[str, Any]) -> str:
    location = [str(part) for part in fault["loc"][:2]]
    message = fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "extra_forbidden":
        known = _fields(location[0]) if len(location) > 1 else Config.model_fields
        close = get_close_matches(location[-1], known, n=1)
        hint = f"did you mean {close[0]}?" if close else f"the keys are {', '.join(known)}"
        message = f"unknown key; {hint}"
    return f"{'.'.join(location)}: {message}"
