"""The fast path against plain transformers and PEFT."""

import numpy as np
import pytest
import torch
from peft import AutoPeftModelForCausalLM

from agent.errors import AgentError
from agent.model.adapter import attach_adapter, save_adapter, trainable
from agent.model.base import load_base, pick_device, quantization
from agent.model.tokenizer import Tokenizer
from agent.training.documents import Document, pack
from agent.training.engine import Engine
from agent.training.kernels import attention, layers
from agent.training.kernels.fast import FastPath
from agent.training.memory import MemoryPlan
from agent.training.optimizers import parameter_groups
from agent.training.plain import PlainPath
from tests.tiny import build_model

DEVICE = pick_device(None)
MODELS = {
    "qwen2": {},
    "untied llama": {"family": "llama", "tied": False, "spare_rows": 0},
    "qwen3": {"family": "qwen3", "head_dim": 32},
    "windowed mistral": {"family": "mistral", "tied": False, "sliding_window": 50},
}


class Rig:
    def __init__(self, folder, use_4bit=True, dtype=torch.float32, memory_plan=None):
        self.folder, self.tokenizer, self.notes = folder, Tokenizer(folder), []
        torch.manual_seed(0)
        self.model = attach_adapter(
            load_base(folder, DEVICE, use_4bit, dtype), self.tokenizer, 4, 8
        )
        for name, weight in trainable(self.model).items():
            if "lora_B" in name:
                weight.data.normal_(std=0.05)
        self.engine = Engine(self.model, memory_plan or MemoryPlan(1024), False, self.notes.append)
        random = np.random.default_rng(0)
        tokens = [random.integers(len(self.tokenizer.hf), size=n) for n in (300, 7, 140, 2, 90)]
        self.documents = [*map(Document, tokens[:-1]), Document(tokens[-1], 30)]
        soft_targets = random.choice([*self.tokenizer.tag_ids[:2], 5, 6, 7], size=(17, 4))
        self.documents.append(Document(tokens[0][:20], 3, soft_targets=soft_targets))

    def stock(self):
        """Loss and gradient by the model's own forward pass, one document at a time."""
        self.engine.gradient.zero_()
        total, mean = sum(document.target_count for document in self.documents), 0
        for document in self.documents:
            tokens = torch.tensor(document.tokens, device=DEVICE)[None]
            for targets in document.targets.T:
                labels = torch.full_like(tokens, -100)
                labels[0, document.first_target :] = torch.tensor(targets)
                share = document.target_count / total / document.targets.shape[1]
                loss = self.model.train()(tokens, labels=labels).loss * share
                loss.backward()
                mean += loss.item()
        return mean, self.gradients()

    def ours(self):
        return self.engine.backward(self.documents).item(), self.gradients()

    def gradients(self):
        return {name: weight.grad.clone() for name, weight in self.engine.parameters.items()}

    @torch.no_grad()
    def logits(self, documents):
        path = self.engine.path
        return path.forward(pack(documents, DEVICE), 0)[0] @ path.head.weight.T


def assert_same(ours, stock, tolerance=1e-3):
    assert ours[0] == pytest.approx(stock[0], rel=tolerance / 10)
    for name, expected in stock[1].items():
        assert expected.norm() > 0, name
        assert torch.dist(ours[1][name], expected) < tolerance * expected.norm(), name


@pytest.mark.parametrize("use_4bit", [True, False])
@pytest.mark.parametrize("kind", MODELS)
def test_loss_and_gradients_match_stock(tmp_path, kind, use_4bit):
    rig = Rig(build_model(tmp_path, **MODELS[kind]), use_4bit)
    assert isinstance(rig.engine.path, FastPath)
    assert_same(rig.ours(), rig.stock())


@pytest.mark.parametrize("kind", MODELS)
def test_bf16_matches_stock_within_its_rounding(tmp_path, kind):
    rig = Rig(build_model(tmp_path, **MODELS[kind]), dtype=torch.bfloat16)
    assert_same(rig.ours(), rig.stock(), tolerance=0.08)


def test_small_passes_and_checkpointing_change_nothing(tiny_model):
    rig = Rig(tiny_model, memory_plan=MemoryPlan(100, checkpointed=2))
    assert_same(rig.ours(), rig.stock())


def test_a_documents_logits_do_not_depend_on_its_neighbours(tiny_model):
    rig = Rig(tiny_model)
    packed = rig.logits(rig.documents)[307:447]
    torch.testing.assert_close(packed, rig.logits(rig.documents[2:3]), atol=1e-4, rtol=1e-4)


def test_training_after_evaluating_still_gives_right_gradients(tiny_model):
    rig = Rig(tiny_model, dtype=torch.bfloat16)
    before = rig.ours(), rig.stock()
    assert rig.engine.loss(rig.documents) == pytest.approx(before[0][0])
    rig.model.eval().generate(torch.tensor([[1, 2]], device=DEVICE), max_new_tokens=2)
    assert_same(rig.ours(), before[0], tolerance=0.01)
    assert_same(rig.stock(), before[1], tolerance=0.01)


@pytest.mark.parametrize("kind", ["qwen2", "untied llama"])
def test_stock_peft_loads_the_adapter_and_gives_our_logits(tmp_path, kind):
    rig = Rig(build_model(tmp_path / "base", **MODELS[kind]))
    rows = {n: w.detach().clone() for n, w in rig.engine.parameters.items() if "tokens" in n}
    rig.engine.step([Document(np.array([*rig.tokenizer.tag_ids, 1]))], 1e-2)
    assert len(rows) == (1 if kind == "qwen2" else 2)
    assert all((rig.engine.parameters[name] != old).any(1).all() for name, old in rows.items())
    save_adapter(rig.model, rig.tokenizer, tmp_path / "adapter", str(rig.folder), "")
    stock = AutoPeftModelForCausalLM.from_pretrained(
        tmp_path / "adapter",
        quantization_config=quantization(torch.float32),
        dtype=torch.float32,
        device_map={"": DEVICE},
    )
    # Eval mode would repack the weights for a bf16 kernel on some CPUs.
    logits = stock.train()(torch.tensor(rig.documents[0].tokens, device=DEVICE)[None]).logits[0]
    torch.testing.assert_close(logits, rig.logits(rig.documents[:1]), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(("spare_rows", "extra"), [(40, 10), (0, 0), (5, 0)])
def test_embeddings_grow_to_the_tokenizer_and_never_shrink(tmp_path, spare_rows, extra):
    rig = Rig(build_model(tmp_path, spare_rows=spare_rows))
    assert len(rig.engine.path.embedding.weight) == len(rig.tokenizer.hf) + extra


def test_a_step_is_clipped_adamw(tiny_model):
    rig, twin = Rig(tiny_model), Rig(tiny_model)
    groups = parameter_groups(twin.engine.parameters)
    optimizer = torch.optim.AdamW(groups, lr=1e-2, betas=(0.9, 0.99))
    for documents in (rig.documents[:1], rig.documents[1:2], rig.documents[3:4]):
        rig.engine.step(documents, 1e-2)
        twin.engine.backward(documents)
        length = torch.nn.utils.clip_grad_norm_(twin.engine.parameters.values(), 1.0)
        optimizer.step()
    assert length > 1
    torch.testing.assert_close(rig.engine.parameters, twin.engine.parameters, atol=1e-4, rtol=0)


def test_a_step_that_is_not_finite_is_not_applied(tiny_model):
    rig = Rig(tiny_model)
    rig.engine.step(rig.documents, 1e-2)
    before = {name: weight.detach().clone() for name, weight in rig.engine.parameters.items()}
    norm = rig.model.get_base_model().model.norm.weight.data
    sound = norm.clone()
    norm.fill_(np.inf)
    assert np.isnan(rig.engine.step(rig.documents, 1e-2))
    norm.copy_(sound)
    torch.testing.assert_close(rig.engine.parameters, before, atol=0, rtol=0)
    assert np.isfinite(rig.engine.step(rig.documents, 1e-2))


def starve(rig, tokens):
    """Make passes of over `tokens` tokens run out of memory, after they have done their work."""
    path = rig.engine.path

    def limited(documents, scale, checkpointed):
        loss = path(documents, scale, checkpointed)
        if sum(len(document.tokens) for document in documents) > tokens or not checkpointed:
            torch.empty(2**50, device=DEVICE)
        return loss

    rig.engine.path = limited


def test_running_out_of_memory_gives_the_same_step_in_smaller_passes(tiny_model):
    rig = Rig(tiny_model)
    starve(rig, 300)
    assert_same(rig.ours(), rig.stock())
    assert rig.engine.memory_plan == MemoryPlan(300, checkpointed=1)


def test_a_document_that_can_never_fit_is_a_clear_error(tiny_model):
    rig = Rig(tiny_model)
    starve(rig, 200)
    with pytest.raises(AgentError, match="max_seq_length"):
        rig.ours()


def test_a_sound_fast_path_passes_its_check_and_a_faulty_one_is_dropped(tiny_model, monkeypatch):
    rig = Rig(tiny_model)
    samples = [rig.documents[1:3], rig.documents[4:]]
    rig.engine.check_fast_path(samples)
    assert not rig.notes and rig.engine.fast_path_error < 1e-3
    monkeypatch.setattr(layers, "rotate", lambda x, cos, sin: x)
    rig.engine.check_fast_path(samples)
    assert "failed its check" in rig.notes[0]
    assert_same(rig.ours(), rig.stock())


def test_another_family_trains_on_the_plain_path(tmp_path):
    rig = Rig(build_model(tmp_path, family="granite", logits_scaling=2.0))
    assert isinstance(rig.engine.path, PlainPath)
    assert_same(rig.ours(), rig.stock())


def test_torch_accepts_the_flash_attention_call():
    """Shapes only: the meta device runs the CUDA operator's checks, forward and backward."""
    meta = torch.device("meta")
    batch = pack([Document(np.arange(5)), Document(np.arange(9))], meta)
    q, k, v = (torch.empty(14, n, 16, device=meta, dtype=torch.bfloat16) for n in (4, 2, 2))
    out, backward = attention.flash_attention(batch, None)(q, k, v)
    assert [grad.shape for grad in backward(out)] == [q.shape, k.shape, v.shape]
