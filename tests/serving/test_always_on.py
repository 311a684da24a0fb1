"""The queue, and the life of the answering process."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from agent.storage import locked
from tests.daemon.harness import configure, is_gone, problems, wait_for
from tests.notion_standin import StandIn
from tests.serving.office import OPENS, PARKING, ask, furnish, workers


@pytest.fixture(autouse=True)
def pages(tmp_path):
    furnish(tmp_path)


def ready(server):
    wait_for(lambda: server.http.get("/api/ask").json()["notices"] == [])
    [worker] = workers(server)
    return worker


def waiting(server, stack, question=OPENS):
    """The events of a question that has taken its place in the queue."""
    fields = {"question": question, "stream": True}
    reply = stack.enter_context(server.http.stream("POST", "/api/ask", json=fields))
    return map(json.loads, reply.raise_for_status().iter_lines())


def test_people_who_ask_together_each_get_their_own_answer(office):
    with ThreadPoolExecutor(20) as pool:
        answers = list(pool.map(lambda q: ask(office, q).json()["answer"], [OPENS, PARKING] * 10))
    assert ["nine" in answer for answer in answers] == [True, False] * 10
    assert all("cellar" in answer for answer in answers[1::2])
    assert not any("torch" in mapped.path for mapped in office.process.memory_maps())
    wait_for(lambda: office.status() and office.process.num_threads() < 20)
    assert office.http.get("/api/ask").json()["notices"] == []


def test_questions_queue_up_to_the_limit_and_outlive_a_crash(serve):
    server = serve(limits={"QUEUE_LENGTH": 3})
    worker = ready(server)
    worker.suspend()
    with ExitStack() as stack, ExitStack() as impatient:
        first, _, third = waiting(server, stack), waiting(server, impatient), waiting(server, stack)
        assert next(third) == {"waiting": 2}
        refused = ask(server, OPENS)
        assert refused.status_code == 429 and refused.headers["Retry-After"]
        chat = {"messages": [{"role": "user", "content": OPENS}], "stream": True}
        refused = server.http.post("/v1/chat/completions", json=chat)
        assert (refused.status_code, refused.json()["error"]["type"]) == (429, "rate_limit_error")
        assert server.status()["state"] == "idle"

        impatient.close()
        assert {"waiting": 1} in third
        worker.kill()
        for events in (first, third):
            assert "nine" in list(events)[-1]["answer"]["answer"]
    worker = ready(server)
    worker.kill()
    wait_for(lambda: set(workers(server)) - {worker})


def test_a_hung_process_is_replaced_and_a_stop_leaves_none(serve):
    server = serve(limits={"ANSWER_SECONDS": 3})
    ready(server).suspend()
    assert "hung" in ask(server, OPENS).json()["error"]
    worker = ready(server)
    assert "nine" in ask(server, OPENS).json()["answer"]
    worker.suspend()
    with ExitStack() as stack:
        events = waiting(server, stack)
        assert server.stop() == 0
        assert "stopping" in list(events)[-1]["error"]
    assert is_gone(worker)


def test_an_edit_or_an_exclusion_applies_to_the_next_question(serve, tmp_path):
    server = serve()
    worker = ready(server)
    (tmp_path / "corpus" / "Travel (2027).md").write_text("Bicycle parking is on the roof.")
    assert "roof" in ask(server, PARKING).json()["answer"] and workers(server) == [worker]
    configure(tmp_path, corpus={"exclude": ["Travel*"]})
    wait_for(lambda: is_gone(worker))
    assert ask(server, PARKING).json()["kind"] == "refused"


def test_the_process_leaves_the_card_before_a_run_and_answers_meanwhile(serve, tmp_path, output):
    card = tmp_path / "gpu.json"
    card.write_text(json.dumps({"used": 0, "total": 2**34, "gpu": 0}))
    server = serve(PRETEND_GPU=str(card))
    worker = ready(server)
    with locked(output, "training"):
        server.press("run")
        server.until(lambda status: status["daemon"]["waiting"])
        assert is_gone(worker)
        assert "nine" in ask(server, OPENS).json()["answer"]
        notice = server.http.get("/api/ask").json()["notices"][-1]
        assert "quoted" in notice["text"] and notice["until"] == server.status()["daemon"]["until"]


def test_an_edit_in_notion_changes_the_answer_without_a_run(serve, tmp_path, output):
    with StandIn() as notion:
        page = notion.add_page("Canteen", "The canteen serves soup on Mondays.")
        configure(tmp_path, notion=notion.config, schedule={"sync_minutes": 0.005})
        server = serve(NOTION_TOKEN=notion.token)

        def answer():
            return ask(server, "What does the canteen serve on Mondays?").json()

        wait_for(lambda: "soup" in answer()["answer"] and answer()["synced_at"])
        before = answer()["synced_at"]
        notion.edit(page, "The canteen serves noodles on Mondays.")
        wait_for(lambda: "noodles" in answer()["answer"] and answer()["synced_at"] > before)
        assert server.history() == []

        def check():
            """The number of requests so far, once another check has ended."""
            before = server.http.get("/api/ask").json()["synced_at"]
            wait_for(lambda: server.http.get("/api/ask").json()["synced_at"] > before)
            return len(notion.log)

        check()
        before = check()
        assert 1 <= check() - before <= 3

        notion.token = "another"
        server.until(lambda status: "day_sync" in problems(status))
        assert "noodles" in answer()["answer"]
        configure(tmp_path, schedule={"sync_minutes": 0})
        server.until(lambda status: "day_sync" not in problems(status))


def test_a_sync_by_day_makes_way_for_a_run(serve, tmp_path):
    reached, released = threading.Event(), threading.Event()

    def hold_the_first(path):
        if not reached.is_set():
            reached.set()
            released.wait(120)

    with StandIn() as notion:
        notion.add_page("Canteen", "Soup.")
        notion.on_request = hold_the_first
        (tmp_path / ".env").unlink()
        sections = {"schedule": {"sync_minutes": 0.005}, "training": {"model_name": "./none"}}
        configure(tmp_path, notion=notion.config, **sections)
        server = serve(NOTION_TOKEN=notion.token)
        assert reached.wait(120)
        [day_sync] = server.process.children()
        server.press("run")
        wait_for(lambda: is_gone(day_sync))
        released.set()
        synced = server.settled()["run"]["synced"]
        assert (synced["added"], synced["error"]) == (1, None)
