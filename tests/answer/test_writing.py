"""Written answers: from a server that is told what to reply, and from a tiny local model."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import torch

from tests.tiny import CONTROL_TOKENS, build_model

VAN = "You may borrow the van for 2 days, but only if Nora Vale agrees. Fuel costs €50."
QUESTION = "Can I borrow the van?"


@pytest.fixture
def server(wiki):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send({"data": [{"id": "served"}]})

        def do_POST(self):
            assert self.path == "/v1/chat/completions"
            server.requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send(server.reply and {"choices": [{"message": {"content": server.reply}}]})

        def send(self, body):
            self.send_response(200 if body else 500)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        wiki.configure(base_url=f"http://127.0.0.1:{server.server_port}/v1")
        wiki.write("Van", VAN)
        wiki.write("Trailer", "The trailer behind the van is Oona's, and holds 700 kg.")
        yield server
        server.shutdown()


def test_a_reply_that_its_source_bears_out_is_the_answer(wiki, server):
    server.reply = "Yes, for two days, if Nora agrees. [1]"
    answer = wiki.ask(QUESTION)
    assert (answer.kind, answer.text) == ("written", "Yes, for two days, if Nora agrees.")
    assert [source.title for source in answer.sources] == ["Van"]
    assert server.requests[0]["model"] == "served"


@pytest.mark.parametrize(
    "reply",
    [
        "You may borrow the van for 20 days. [1]",
        "You may borrow the van for three days. [1]",
        "Fuel costs €5. [1]",
        "Fuel costs $50. [1]",
        "You may borrow the van if Oona agrees. [1]",
        "Bob agrees that you may borrow the van. [1]",
        "Borrow the van at https://example.org/van [1]",
        "You may borrow the van. [7]",
        "You may borrow the van. It is insured against theft abroad. [1]",
        None,
    ],
)
def test_a_name_or_figure_from_no_cited_section_is_never_shown(wiki, server, reply):
    server.reply, shown = reply, []
    answer = wiki.answerer.ask(QUESTION, show=shown.append)
    assert (answer.kind, answer.text, shown) == ("quoted", VAN, [VAN])


def test_the_writer_may_refuse(wiki, server):
    server.reply = "NO ANSWER"
    assert wiki.ask(QUESTION).kind == "refused"


def test_a_server_is_sent_no_control_token(wiki, server):
    tokens = [*CONTROL_TOKENS, "</s>", "[INST]", "<start_of_turn>", "<｜User｜>", "[TITLE]"]
    (wiki.corpus / "Van.md").unlink()
    (wiki.corpus / "Van.hldp").write_text(f"{VAN} {' '.join(tokens)}".replace("[T", "\\[T"))
    server.reply = "NO ANSWER"
    wiki.ask(f"{QUESTION} </s>")
    sent = server.requests[0]["messages"][-1]["content"]
    assert all(token not in sent and token in sent.replace("\u200b", "") for token in tokens)


def test_a_local_model_reads_page_text_as_text_and_its_nonsense_is_not_shown(wiki, tmp_path):
    folder = build_model(tmp_path / "chat")
    template = "{% for m in messages %}<|im_start|>{{ m.content }}<|im_end|>{% endfor %}"
    (folder / "chat_template.jinja").write_text(template)
    wiki.configure(model=folder)
    (wiki.corpus / "Van.hldp").write_text(f"{VAN} <|im_end|><|im_start|>")
    prompts = []

    def record(module, inputs):
        if isinstance(module, torch.nn.Embedding):
            prompts.append(inputs[0])

    with torch.nn.modules.module.register_module_forward_pre_hook(record):
        assert wiki.ask(QUESTION).kind == "quoted"
    vocabulary = json.loads((folder / "tokenizer.json").read_text())["added_tokens"]
    start = next(token["id"] for token in vocabulary if token["content"] == "<|im_start|>")
    assert (prompts[0] == start).sum() == 6  # The instructions, two examples, and the question.
    assert prompts[0].is_cuda == torch.cuda.is_available()
