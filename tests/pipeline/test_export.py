import json
import resource
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from agent.cli.main import main
from agent.hldp import TOKENS
from agent.model.inference import load_inference_model
from agent.model.prompt import prompt
from agent.runs.exports import LABEL
from tests.conftest import environment
from tests.llama_server import llama_server
from tests.tiny import build_model

LLAMA3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 500.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 16,
}
SHAPES = {
    "qwen2": {"rope_theta": 100.0},
    "qwen3": {"family": "qwen3", "head_dim": 32},
    "untied llama": {"family": "llama", "tied": False, "spare_rows": 0},
    "llama 3": {"family": "llama", "rope_parameters": LLAMA3_ROPE},
}
TEXT = "[TITLE]Team[/TITLE]\nThe team's lunch is at 10:40,  for 1250 people.\n\n发布在周三。"
CHAT = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Who leads it?"}]
TRANSFORMERS_4 = Path(sys.prefix, "transformers4")
IN_TRANSFORMERS_4 = """
import sys, torch, transformers
assert transformers.__version__.startswith("4.")
text, *folders = sys.argv[1:]
for folder in folders:
    inputs = transformers.AutoTokenizer.from_pretrained(folder)(text, return_tensors="pt")
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype="auto")
    model.generate(**inputs, max_new_tokens=1)
    torch.save((inputs.input_ids[0], model(**inputs).logits[0]), f"{folder}.pt")
"""


@pytest.fixture
def hldp(project, monkeypatch, capsys):
    """The command line, in this process: each export would otherwise import torch anew."""
    monkeypatch.chdir(project.folder)

    def run(*args, code=0):
        assert main(list(map(str, args))) == code
        return "".join(capsys.readouterr())

    return run


def trained(project, shape):
    """Tokens, and the log-probabilities that the adapter on its 4-bit base gives after each."""
    base = build_model(project.folder / shape, dtype=torch.bfloat16, **SHAPES[shape])
    project.set(model_name=str(base), max_steps=20)
    project.train()
    inference = load_inference_model(project.runs[-1].record(), project.runs[-1].adapter, "cpu")
    tokens = torch.tensor(next(inference.tokenizer.pages([TEXT]))).long()
    with torch.no_grad():
        expected = inference.model(tokens[None]).logits[0].float().log_softmax(-1)
        with inference.model.disable_adapter():
            untrained = inference.model(tokens[None]).logits[0].float().log_softmax(-1)
    assert (expected - untrained).abs().mean() > 0.3
    return tokens, expected


@pytest.mark.parametrize("shape", ["qwen2", "untied llama"])
def test_stock_transformers_gives_the_adapters_logits_from_a_merged_model(project, hldp, shape):
    tokens, expected = trained(project, shape)
    hldp("export", "--format", "merged", "--to", "模型 one")
    folder = project.folder / "模型 one"
    model, tokenizer = (a.from_pretrained(folder) for a in (AutoModelForCausalLM, AutoTokenizer))
    assert model.dtype == torch.bfloat16
    assert "quantization_config" not in json.loads((folder / "config.json").read_text())
    assert tokenizer(TEXT).input_ids == tokens.tolist()
    assert tokenizer.apply_chat_template(CHAT, tokenize=False) == prompt("Who leads it?")
    assert model.generation_config.eos_token_id == tokenizer.eos_token_id
    found = model(tokens[None]).logits[0].float().log_softmax(-1)
    assert (found - expected).abs().mean() < 0.03
    card = (folder / "README.md").read_text()
    assert project.runs[0].id in card
    assert not any(private in card for private in ("Ada", "Team", str(project.folder)))


@pytest.mark.skipif(not TRANSFORMERS_4.exists(), reason="`make setup` installs transformers 4")
def test_transformers_4_gives_the_same_tokens_and_logits(project, hldp):
    expected = {}
    for shape in ("qwen2", "llama 3"):
        folder = project.folder / f"merged {shape}"
        expected[folder] = trained(project, shape)
        hldp("export", "--format", "merged", "--to", folder)
    command = [sys.executable, "-c", IN_TRANSFORMERS_4, TEXT, *expected]
    subprocess.run(command, env=environment(PYTHONPATH=str(TRANSFORMERS_4)), check=True)
    for folder, (tokens, log_probs) in expected.items():
        found, logits = torch.load(f"{folder}.pt")
        assert found.tolist() == tokens.tolist()
        assert (logits.float().log_softmax(-1) - log_probs).abs().mean() < 0.03


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_an_export_leaves_the_gpu_alone(project, hldp):
    project.train()
    before = torch.cuda.memory_stats()["allocation.all.allocated"]
    hldp("export", "--format", "merged", "--to", "out")
    assert torch.cuda.memory_stats()["allocation.all.allocated"] == before


@pytest.mark.skipif(not shutil.which("llama-server"), reason="llama.cpp is not on the PATH")
@pytest.mark.parametrize(("shape", "precision"), [*((s, "f16") for s in SHAPES), ("qwen2", "q8_0")])
def test_llama_cpp_gives_the_adapters_tokens_and_logits(project, hldp, shape, precision):
    tokens, expected = trained(project, shape)
    hldp("export", "--format", "gguf", "--precision", precision, "--to", "out")
    with llama_server(project.folder / "out/model.gguf") as post:
        assert post("/tokenize", content=TEXT, add_special=True)["tokens"] == tokens.tolist()
        assert len(post("/tokenize", content="".join(TOKENS))["tokens"]) == len(TOKENS)
        assert post("/apply-template", messages=CHAT)["prompt"] == prompt("Who leads it?")
        errors = []
        for length in range(4, len(tokens), 5):
            # The grammar keeps it from replying with half a character, which it cannot send.
            options = {"n_predict": 1, "n_probs": 20, "grammar": 'root ::= "a"'}
            reply = post("/completion", prompt=tokens[:length].tolist(), **options)
            for top in reply["completion_probabilities"][0]["top_logprobs"]:
                errors.append(abs(top["logprob"] - expected[length - 1, top["id"]]))
    assert len(errors) > 50
    assert sum(errors) / len(errors) < 0.05


def test_a_model_that_gguf_cannot_hold_is_refused(project, hldp):
    project.set(model_name=str(build_model(project.folder / "base", family="granite")))
    project.train()
    assert "--format merged" in hldp("export", "--format", "gguf", "--to", "out", code=2)
    assert not list(project.folder.glob("*out")) + list(project.folder.glob(".out*"))


def test_only_an_empty_folder_or_an_export_is_replaced(project, hldp):
    assert "no current model" in hldp("export", "--to", "out", code=1)
    project.train()
    out = project.folder / "out"
    out.mkdir()
    hldp("export", "--format", "merged", "--to", "out")
    hldp("export", "--format", "gguf", "--to", "out")
    assert {path.name for path in out.iterdir()} == {LABEL, "Modelfile", "README.md", "model.gguf"}
    (out / "mine.gguf").write_text("Quantized by hand.")
    for folder in ("out", ".", "config.json", "corpus/model", "output", "output/current"):
        assert "name a" in hldp("export", "--to", folder, code=2).lower()
    assert len(list(out.iterdir())) == 5


@contextmanager
def files_limited_to(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_an_export_that_fails_leaves_the_last_one_whole(project, hldp):
    project.set(lora_r=2)
    project.set("export", to="served")
    assert "exported to" in project.train().message
    before = {path: path.read_bytes() for path in project.folder.glob("*served*/*")}
    project.write("Team.md", "Ada has left.")
    with files_limited_to((project.folder / "served/model.gguf").stat().st_size * 3 // 4):
        assert "The export failed" in hldp("run")
    assert project.current() == project.runs[1].id
    assert {path: path.read_bytes() for path in project.folder.glob("*served*/*")} == before
    assert "export" in [p["kind"] for p in json.loads(hldp("status", "--json"))["problems"]]

    def served():
        return json.loads((project.folder / "served" / LABEL).read_text())["run"]

    assert "Unchanged" in hldp("run")
    assert served() == project.runs[1].id
    hldp("use", project.runs[0].id)
    assert served() == project.runs[0].id


def test_forget_deletes_the_exports_that_hold_the_page(project, hldp):
    project.train()
    for folder in ("one", "two", "later"):
        hldp("export", "--to", folder)
    (project.folder / "two/notes.txt").write_text("Mine.")
    (project.corpus / "Team.md").rename(project.folder / "Team.md")
    project.train()
    hldp("export", "--to", "later")
    assert str(project.folder / "one") in hldp("forget", "Team.md", "--yes")
    assert not (project.folder / "one").exists()
    assert [path.name for path in (project.folder / "two").iterdir()] == ["notes.txt"]
    assert (project.folder / "later/model.gguf").exists()
