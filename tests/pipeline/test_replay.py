import numpy as np
import pytest
import torch

from agent.lessons.replay import SOFT_TARGETS, replay_documents
from agent.model.base import load_base, pick_device
from agent.model.tokenizer import Tokenizer


@pytest.fixture
def replay(tiny_model, tmp_path):
    model = load_base(tiny_model, pick_device("cpu"), False, torch.float32)
    tokenizer = Tokenizer(tiny_model)
    model.model.norm.weight.data *= 20  # Random weights give odds that are nearly even.

    def make(progress=lambda *_: None):
        return replay_documents(model, tokenizer, 600, tmp_path / "replay.npz", progress)

    return model, make


def test_replay_aims_at_the_base_models_own_odds(replay):
    model, make = replay
    for document in make():
        logits = model(torch.tensor(document.tokens)[None].long()).logits[0].detach().float()
        probs = logits[document.first_target - 1 : -1].softmax(-1).numpy()
        shares = [
            np.bincount(row, minlength=probs.shape[1]) / SOFT_TARGETS for row in document.targets
        ]
        assert probs.max() > 0.2
        assert np.abs(shares - probs).max() < 1.01 / SOFT_TARGETS


def test_stored_replay_is_read_back_unchanged(replay):
    _, make = replay
    written = make()
    for first, again in zip(written, make(lambda *_: pytest.fail("written again")), strict=True):
        assert first.first_target == again.first_target
        assert np.array_equal(first.tokens, again.tokens)
        assert np.array_equal(first.targets, again.targets)


@pytest.mark.parametrize("kept", [0, 0.01, 0.5, 0.999])
def test_a_truncated_file_is_written_again(replay, tmp_path, kept):
    _, make = replay
    file, written = tmp_path / "replay.npz", make()
    size = file.stat().st_size
    file.write_bytes(file.read_bytes()[: int(kept * size)])
    assert [d.tokens.tolist() for d in make()] == [d.tokens.tolist() for d in written]
    assert file.stat().st_size == size
