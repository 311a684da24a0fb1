"""The answer benchmark with LlamaIndex's default retrieval in place of our search.

It has our embedding model, and our reranker and reader choose among the sections in its chunks.
Needs `pip install llama-index-core`.
"""

import time
from typing import Any

from llama_index.core import Document, VectorStoreIndex
from llama_index.core.embeddings import BaseEmbedding

from agent.answer.intents import Request
from agent.answer.ranking import RERANKED
from agent.search.hybrid import Hit
from benchmarks.asking import answerers, arguments, chosen, history_of, is_right, outcome, report


class OurEmbedding(BaseEmbedding):
    embedder: Any

    def _get_text_embedding(self, text):
        return self.embedder([text])[0].tolist()

    def _get_query_embedding(self, query):
        return self._get_text_embedding(query)

    async def _aget_query_embedding(self, query):
        return self._get_text_embedding(query)


def retriever_of(answerer):
    sql = "SELECT identity, text FROM pages JOIN texts ON page = id"
    documents = [Document(id_=i, text=text) for i, text in answerer.index.db.execute(sql)]
    embedding = OurEmbedding(embedder=answerer.models.embedder)
    return VectorStoreIndex.from_documents(documents, embed_model=embedding).as_retriever()


def hits_in(nodes, answerer, query):
    """The sections of which a chunk holds most words."""
    sections = {}
    for node in nodes:
        held = set(node.text.split())
        for section in answerer.index.page_sections(node.node.ref_doc_id):
            words = section.text.split()
            if 2 * sum(word in held for word in words) >= len(words):
                sections[section.id] = section
    cosines = answerer.vectors.similarities(answerer.models.embedder([query])[0], list(sections))
    nearest = sorted(cosines, key=cosines.get, reverse=True)[:RERANKED]
    return [Hit(sections[id], 1.6 / (10 + at), cosines[id]) for at, id in enumerate(nearest)]


def main():
    args = arguments(__doc__).parse_args()
    results, retrieved = [], 0
    for answerer, questions in answerers(args.work, chosen(args), args.set):
        retriever = retriever_of(answerer)
        for question in questions:
            request, started = (
                Request.of(question["question"], history_of(question)),
                time.perf_counter(),
            )
            nodes = retriever.retrieve(request.query)
            ranked = answerer.rank(request, hits_in(nodes, answerer, request.query))
            text = next((each.section.text for each in ranked if each.score > 0), "")
            result = outcome(question, "quoted", text, bool(text))
            results.append((question, result, time.perf_counter() - started))
            retrieved += is_right(question, "\n".join(node.text for node in nodes))
    report(results)
    print(f"Its chunks, read whole, held the answer to {retrieved}.")


if __name__ == "__main__":
    main()
