import json

from agent.daemon.report import Report
from agent.daemon.webhook import news
from tests.daemon.records import exam, finished, write_run


def test_a_rejection_is_told_in_numbers_and_fixed_words(output):
    events = [exam(90, 150, title="Merger plans"), finished("rejected", "See Merger plans.")]
    run = write_run(output, [{"type": "synced", "error": "Merger plans: 500"}, *events])
    body = news("rejected", Report(output).status()["run"])
    assert (body["run"], body["exam"]) == (run.id, {"correct": 90, "total": 200})
    assert body["sync_failed"] and "Merger" not in json.dumps(body)


def test_an_uneventful_night_is_not_told(output):
    write_run(output, [finished("unchanged")])
    assert news("unchanged", Report(output).status()["run"]) is None
