"""Scores the current model of a project as `eval` does, and then each export in its own runtime."""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

from transformers import AutoModelForCausalLM, AutoTokenizer

from agent.config import make_config
from agent.corpus.reading import read_corpus
from agent.exam.questions import read_questions
from agent.model.prompt import answer_tokens, short_answer
from agent.model.tokenizer import Tokenizer
from tests.conftest import command
from tests.llama_server import llama_server

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("output", type=Path)
parser.add_argument("questions", type=Path)
parser.add_argument("pages", type=Path, nargs="*", help="folders whose tokens are compared")
args = parser.parse_args()
questions = read_questions(args.questions)
chats = [[{"role": "user", "content": question.question}] for question in questions]
most = max(answer_tokens(question.question) for question in questions)


def agent(*words):
    return subprocess.check_output(command(*words, f"--set=training.output_dir={args.output}"))


def show(name, answers):
    answers = list(map(short_answer, answers))
    right = sum(question.accepts(a) for question, a in zip(questions, answers, strict=True))
    same = sum(a == b for a, b in zip(answers, ours, strict=True))
    print(f"{name}: {right}/{len(questions)} right, {same} answers as eval's", flush=True)


ours = [row["answer"] for row in json.loads(agent("eval", args.questions, "--json"))["results"]]
show("eval", ours)
with tempfile.TemporaryDirectory() as name:
    folder = Path(name, "model")
    agent("export", "--format", "merged", "--to", folder)
    tokenizer = AutoTokenizer.from_pretrained(folder, padding_side="left")
    inputs = tokenizer.apply_chat_template(chats, padding=True, return_tensors="pt")
    output = AutoModelForCausalLM.from_pretrained(folder).generate(**inputs, max_new_tokens=most)
    tails = output[:, inputs["input_ids"].shape[1] :]
    show("transformers", tokenizer.batch_decode(tails, skip_special_tokens=True))

    texts = [
        page.text for pages in args.pages for page in read_corpus(pages, make_config({})).pages
    ]
    expected = [tokens.tolist() for tokens in Tokenizer(args.output / "current").pages(texts)]
    for precision in ("f16", "q8_0"):
        agent("export", "--format", "gguf", "--precision", precision, "--to", folder)
        with llama_server(folder / "model.gguf") as post:
            replies = [post("/v1/chat/completions", messages=c, max_tokens=most) for c in chats]
            found = [post("/tokenize", content=text)["tokens"] for text in texts]
        show(f"llama-server, {precision}", [r["choices"][0]["message"]["content"] for r in replies])
    same = sum(a == b for a, b in zip(found, expected, strict=True))
    print(f"llama.cpp gives our tokens on {same} of {len(texts)} pages.")
