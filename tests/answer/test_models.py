"""The embedder, the reranker and the reader, as tiny random models of the real kinds."""

import numpy as np
import pytest
import torch
from transformers import AutoConfig, AutoModelForSeq2SeqLM, AutoModelForSequenceClassification

from agent.search.index import open_index, purge_index
from agent.search.vectors import VectorIndex
from tests.tiny import build_tokenizer


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """By its bias, one reranker finds everything relevant, and the other nothing."""
    tokenizer, folder = build_tokenizer(), tmp_path_factory.mktemp("encoders")
    sizes = {"vocab_size": len(tokenizer), "hidden_size": 48, "num_attention_heads": 2}
    torch.manual_seed(0)
    bert = AutoConfig.for_model(
        "bert", **sizes, num_hidden_layers=1, intermediate_size=32, num_labels=1
    )
    built = {name: AutoModelForSequenceClassification.from_config(bert) for name in ("yes", "no")}
    built["yes"].classifier.bias.data.fill_(100)
    built["no"].classifier.bias.data.fill_(-100)
    t5 = AutoConfig.for_model("t5", **sizes, num_layers=1, d_ff=32, decoder_start_token_id=0)
    built["reader"] = AutoModelForSeq2SeqLM.from_config(t5)
    for name, model in built.items():
        model.save_pretrained(folder / name)
        tokenizer.save_pretrained(folder / name)
    return folder


@pytest.mark.parametrize(("reranker", "kind"), [("yes", "quoted"), ("no", "refused")])
def test_vectors_find_what_keywords_cannot_and_the_reranker_decides(wiki, models, reranker, kind):
    wiki.configure(
        embedding_model=models / "yes",
        reranker_model=models / reranker,
        reader_model=models / "reader",
    )
    wiki.write("Shed", "The shed is green.")
    assert wiki.ask("What colour has the hut?").kind == "refused"
    assert wiki.answerer.index_vectors(60) == 0
    assert wiki.ask("What colour has the hut?").kind == kind
    assert wiki.answerer.models.on_gpu == torch.cuda.is_available()
    wiki.answerer.allow_gpu(False)
    assert wiki.ask("What colour has the hut?").kind == kind
    assert not wiki.answerer.models.on_gpu


def test_only_changed_sections_are_embedded_and_a_removed_one_leaves_no_vector(wiki, models, cli):
    wiki.configure(embedding_model=models / "yes")
    wiki.write("Shed", "## Paint\n\nIt is green.\n\n## Key\n\nOona has it.")
    assert wiki.answerer.index_vectors(0) == 2
    assert "1 pages are searchable" in cli("index").stdout
    before = {vector for [vector] in wiki.answerer.index.db.execute("SELECT vector FROM vectors")}
    wiki.write("Shed", "## Paint\n\nIt is green.\n\n## Key\n\nNora has it.")
    purge_index(wiki.corpus, wiki.config)
    assert sorted(vector in wiki.stored() for vector in before) == [False, True]
    assert wiki.answerer.index_vectors(0) == 1
    wiki.configure(embedding_model=models / "no")
    assert wiki.answerer.index_vectors(0) == 2


def test_the_shortlist_by_signs_keeps_the_nearest_of_many(wiki):
    wiki.write("Rooms", "".join(f"## Room {n}\n\nIt holds {n} chairs.\n\n" for n in range(3000)))
    random = np.random.default_rng(0)
    table = random.normal(size=(3000, 100)).astype(np.float32)

    def embed(texts):
        return table[[int(text.split()[-2]) for text in texts]]

    with open_index(wiki.corpus, wiki.config) as index:
        index.update()
        vectors = VectorIndex(index.db, "numbered", embed)
        assert vectors.fill(60) == 0
        for room in range(0, 3000, 300):
            query = table[room] + random.normal(size=100).astype(np.float32)
            assert index.sections(vectors.ranked(query, 1))[0].heading == f"Room {room}"
