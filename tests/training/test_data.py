"""From pages to batches: encoding, splitting, order and plan."""

from collections import Counter
from itertools import islice
from unittest.mock import patch

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import Qwen2Config

from agent.config import TrainingConfig
from agent.hldp import Block, Page, Tag, parse, scan, write
from agent.model.memory import GIB
from agent.model.tokenizer import Tokenizer
from agent.training.dataloader import DataLoader, Source, rotating, rotation
from agent.training.documents import Document
from agent.training.memory import Footprint
from agent.training.plan import make_plan
from agent.training.splitting import Splitter
from benchmarks.inputs import QWEN_3B
from tests.hldp.strategies import pages, texts


@pytest.fixture(scope="module")
def tokenizer(tiny_model):
    return Tokenizer(tiny_model)


def encode(tokenizer, page):
    return next(tokenizer.pages([write(page)]))


@given(text=texts)
def test_text_never_yields_a_tag_or_a_control_token(tokenizer, text):
    assert not set(tokenizer.text(text).tolist()) & tokenizer.hf.added_tokens_decoder.keys()


@given(page=pages)
def test_a_pages_only_special_tokens_are_its_real_tags(tokenizer, page):
    added = tokenizer.hf.added_tokens_decoder
    found = [added[token].content for token in encode(tokenizer, page).tolist() if token in added]
    assert found == [tag for _, tag in scan(write(page)) if tag]


def test_ordinary_pages_are_encoded_as_the_saved_tokenizer_does(tokenizer):
    page = Page("HLDP://页", "The team", [Block(Tag.QUOTE, " lunch 午饭\n")], [("Owner", "me")])
    assert encode(tokenizer, page).tolist() == tokenizer.hf(write(page)).input_ids


@given(page=pages, size=st.integers(1, 40))
def test_a_page_gives_the_same_tokens_in_pieces(tokenizer, page, size):
    whole = encode(tokenizer, page).tolist()
    with patch("agent.model.tokenizer._PIECE", size):
        assert [t.tolist() for t in tokenizer.pages([write(page), "", write(page)])] == [
            whole,
            [],
            whole,
        ]


@given(page=pages, limit=st.integers(32, 300))
def test_parts_fit_and_hold_every_token_in_order(tokenizer, page, limit):
    whole = encode(tokenizer, page)
    parts = list(Splitter(tokenizer, limit)(whole))
    assert all(len(part) <= limit and part[-1] == tokenizer.end for part in parts)
    stream = iter(np.concatenate(parts).tolist())
    assert all(token in stream for token in whole.tolist())


def split_page(tokenizer, page, limit):
    parts = Splitter(tokenizer, limit)(encode(tokenizer, page))
    return [parse(tokenizer.decode(part.tolist())) for part in parts]


def test_a_long_page_is_split_between_blocks_and_keeps_its_header(tokenizer):
    blocks = [Block(Tag.LIST_ITEM if n % 3 else None, f"Item {n} of the list.") for n in range(40)]
    parts = split_page(tokenizer, Page("HLDP://a/b", "b", blocks), 128)
    assert len(parts) > 3
    assert {(part.path, part.title) for part in parts} == {("HLDP://a/b", "b")}
    assert [block for part in parts for block in part.blocks] == blocks


def test_one_huge_block_is_split_between_characters_and_keeps_its_tag(tokenizer):
    parts = split_page(tokenizer, Page("p", "t", [Block(Tag.QUOTE, "汉字" * 200)]), 100)
    blocks = [block for part in parts for block in part.blocks]
    assert {block.tag for block in blocks} == {Tag.QUOTE}
    assert "".join(block.text for block in blocks) == "汉字" * 200


def test_rotation_follows_the_weights_and_visits_every_group_first():
    order = list(islice(rotation([1, 2, 0.5, 0, 1], [0, 0, 1, 2, 0], 0, 0), 90))
    assert Counter(order) == {0: 20, 1: 40, 2: 10, 4: 20}
    assert 2 in order[:2]


def test_the_feed_keeps_shares_and_size_and_resumes_exactly():
    def loader():
        short = [Document(np.full(10 + n, n)) for n in range(7)]
        long = [Document(np.full(80 + n, n)) for n in range(3)]
        sources = {
            "short": Source(3, rotating(short, [1] * 7, range(7), 0)),
            "long": Source(1, rotating(long, [1] * 3, range(3), 0)),
        }
        return DataLoader(sources, 100)

    first, second = loader(), loader()
    for _ in range(50):
        first.next_batch()
        first.prefetch()
    assert first.tokens == pytest.approx({"short": 3750, "long": 1250}, abs=90)
    second.load_state_dict(first.state_dict())
    for _ in range(9):
        ours, theirs = ([d.tokens.tolist() for d in f.next_batch()] for f in (first, second))
        assert ours == theirs


def test_the_rate_warms_up_and_decays_to_nearly_nothing():
    plan = make_plan(TrainingConfig(max_steps=200, learning_rate=1.0), 10**6, np.inf, 1, 576)
    rates = [plan.rate(step, 200) for step in range(1, 201)]
    assert rates[0] < rates[5] < rates[20] == 1 > rates[150] > rates[-1] > 0
    assert rates[-1] < 0.01


def test_time_that_the_writer_took_comes_off_an_automatic_length_only():
    plan = make_plan(TrainingConfig(), 10**6, 8e5, 1, 576)
    assert [plan.within(left).expected_tokens for left in (np.inf, 5e5, -1)] == [8e5, 5e5, 1]
    fixed = make_plan(TrainingConfig(max_steps=9), 10**6, 8e5, 1, 576)
    assert fixed.within(5) == fixed


def test_set_batch_sizes_fix_the_step():
    settings = TrainingConfig(batch_size=2, gradient_accumulation=4, max_tokens=10**6)
    plan = make_plan(settings, 1, np.inf, 1, 576)
    assert (plan.step_tokens, plan.total_steps) == (16384, 62)


@pytest.mark.parametrize(("memory", "checkpoints"), [(22, False), (8, True)])
def test_the_3b_model_is_laid_out_to_fit_the_card(memory, checkpoints):
    footprint = Footprint(Qwen2Config(**QWEN_3B), torch.device("cuda"), torch.bfloat16, True, 64)
    memory_plan = footprint.fit(4096, 2048, memory * GIB - footprint.weights())
    assert footprint.lora_parameters == 119_734_272
    assert footprint.weights() + footprint.training(memory_plan, 2048) < memory * GIB
    assert (0 < memory_plan.checkpointed < 36) == checkpoints
