"""The current model, written out for other runtimes."""

from pathlib import Path

from agent.config import Config, ExportConfig
from agent.errors import InputError
from agent.model.files import licence, locate
from agent.model.prompt import LONGEST_ANSWER, OLLAMA_TEMPLATE
from agent.runs.exports import check_replaceable, new_export, read_label
from agent.runs.folders import Run
from agent.runs.models import current_model, exports_lock, in_use, require_current
from agent.runs.removed import trained_pages

GGUF_FILE = "model.gguf"
_MODELFILE = f'''\
FROM ./{GGUF_FILE}
TEMPLATE """{OLLAMA_TEMPLATE}"""
PARAMETER temperature 0
PARAMETER repeat_penalty 1
PARAMETER num_predict {LONGEST_ANSWER}
'''
_CARD = """\
# {title}

A private model, trained by hldp-agent on {pages:,} pages. **It can recite them: keep it as private
as they are.**

- Base model: {base}, revision {revision}. Its licence is {licence}.
- Run: {run}
- Exam: {exam}

Ask one question at a time, through the chat template, at temperature 0. The answer is from memory,
and may be wrong.
"""


def export_current(config: Config, settings: ExportConfig) -> Run:
    assert settings.to
    output, folder = config.training.output_dir, settings.to.resolve()
    require_current(output)  # Before the lock, which would create the folder.
    with exports_lock(output):
        run = require_current(output)
        for kept in filter(None, (config.corpus.dir, run.corpus, output / "runs")):
            if folder.is_relative_to(kept.resolve()):
                raise InputError(f"An export does not belong in {kept}. Name a folder outside it.")
        check_replaceable(folder)
        with in_use(run), new_export(run, folder, _kind(settings)) as partial:
            _write(run, partial, settings)
    return run


def export_is_stale(config: Config) -> bool:
    """Whether the config asks for an export, and the one that is there is not the current model."""
    settings, run = config.export, current_model(config.training.output_dir)
    if not (settings.to and run):
        return False
    return not {"run": run.id, **_kind(settings)}.items() <= read_label(settings.to).items()


def _kind(settings: ExportConfig) -> dict[str, str]:
    return {
        "format": settings.format,
        "precision": settings.precision if settings.format == "gguf" else "bf16",
    }


def _write(run: Run, folder: Path, settings: ExportConfig) -> None:
    from agent.export import llama_cpp
    from agent.export.merging import merge, save_merged
    from agent.model.base import load_model_config, release_memory
    from agent.model.tokenizer import Tokenizer

    record, title = run.record(), f"hldp-{run.id}"
    name = record.model_name
    base, tokenizer = locate(name, record.revision), Tokenizer(run.adapter)
    if settings.format == "gguf":
        llama_cpp.check_convertible(load_model_config(base), tokenizer)
    model = merge(base, run.adapter, tokenizer, record.use_4bit)
    if settings.format == "gguf":
        llama_cpp.save_gguf(model, tokenizer, folder / GGUF_FILE, settings.precision, title)
        (folder / "Modelfile").write_text(_MODELFILE)
    else:
        save_merged(model, tokenizer, folder, LONGEST_ANSWER)
    del model
    release_memory()
    scores = [
        "{correct} of {total} {kind} questions right".format(kind=kind, **score)
        for kind, score in run.scores().items()
        if score
    ]
    card = _CARD.format(
        title=title,
        pages=len(trained_pages(run)),
        base=Path(name).name if Path(name).is_absolute() else name,
        revision=record.revision,
        licence=licence(name),
        run=run.id,
        exam=", ".join(scores) or "none was set",
    )
    (folder / "README.md").write_text(card, encoding="utf-8")
