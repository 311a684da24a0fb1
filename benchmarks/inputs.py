"""Corpora and models for the benchmarks."""

import random
import tempfile
from pathlib import Path

from agent.config import make_config
from agent.corpus.reading import read_corpus
from agent.hldp import Block, Page, write

ROOT = Path(__file__).parent.parent
WIKI = ROOT / "benchmarks/answers/pages/harbor"
SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M"
QWEN_3B = {
    "hidden_size": 2048,
    "intermediate_size": 11008,
    "num_hidden_layers": 36,
    "num_attention_heads": 16,
    "num_key_value_heads": 2,
    "vocab_size": 151936,
    "rope_theta": 1e6,
    "rms_norm_eps": 1e-6,
    "tie_word_embeddings": True,
}
ENDINGS = ("", "-Instruct")
CHAT_TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "<|im_start|>assistant\n"
)


def add_pages_option(parser):
    parser.add_argument(
        "--pages", type=Path, default=ROOT / "corpus/sample", help="the folder that supplies text"
    )


def words_of(pages):
    blocks = (b for p in read_corpus(pages, make_config({})).pages for b in p.page.walk())
    return [word for block in blocks for word in block.text.split() if len(word) < 20]


def cut_corpus(folder, words, tokenizer, shortest, longest, count=300):
    """Pages of `shortest` to `longest` tokens, tags and end token included."""
    folder.mkdir()
    rng = random.Random(0)
    for number in range(count):
        size, start = rng.randint(shortest, longest), rng.randrange(len(words))
        text = tokenizer.text(" ".join(words[(start + at) % len(words)] for at in range(size)))
        for kept in range(size, 0, -1):
            page = write(Page("HLDP://A", "A", [Block(None, tokenizer.decode(text[:kept]))]))
            if len(next(tokenizer.pages([page]))) < size:
                break
        (folder / f"{number}.hldp").write_text(page)
    return folder


def scratch_model(size):
    """A Qwen2 with random weights. "3b" has Qwen2.5-3B's shape, and so its work and memory.

    Beside it lies its "-Instruct" sibling, the same weights with a chat template.
    """
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer, Qwen2Config

    from agent.model.base import pick_device
    from tests.tiny import build_model, build_tokenizer

    folder, sibling = (Path(tempfile.gettempdir(), f"hldp-random-{size}{end}") for end in ENDINGS)
    if (sibling / "tokenizer.json").exists():
        return folder
    if size == "tiny":
        build_model(folder)
    else:
        with pick_device(None):
            model = AutoModelForCausalLM.from_config(Qwen2Config(**QWEN_3B), dtype=torch.bfloat16)
        model.save_pretrained(folder)
        # With whole words for tokens, a lesson is about as long as under Qwen's own tokenizer.
        tokenizer = build_tokenizer().train_new_from_iterator([" ".join(words_of(WIKI))], 8000)
        tokenizer.save_pretrained(folder)
    sibling.mkdir(exist_ok=True)
    for file in [folder / "config.json", *folder.glob("model*")]:
        (sibling / file.name).unlink(missing_ok=True)
        (sibling / file.name).symlink_to(file)
    AutoTokenizer.from_pretrained(folder, chat_template=CHAT_TEMPLATE).save_pretrained(sibling)
    return folder
