import json

from tests.daemon.harness import configure
from tests.notion_standin import StandIn


def findings(result):
    return {each["check"]: (each["level"], each["message"]) for each in json.loads(result.stdout)}


def test_a_sound_set_up_passes(cli, tmp_path, tiny_model):
    (tmp_path / "corpus").mkdir()
    (tmp_path / "corpus" / "Office.md").write_text("The office opens at nine.")
    with StandIn() as notion:
        notion.add_page("Handbook")
        training = {"model_name": tiny_model, "device": "cpu"}
        answer = {"embedding_model": tiny_model, "reranker_model": False, "reader_model": False}
        configure(tmp_path, notion=notion.config, training=training, answer=answer)
        lines = cli("doctor", NOTION_TOKEN=notion.token).stdout.splitlines()
    checks = ["config", "notion", "corpus", "disk", "model", "embedding", "reranker"]
    checks += ["reader", "gpu", "memory", "writer", "chat"]
    assert [line.split()[:2] for line in lines] == [["ok", check] for check in checks]
    assert not (tmp_path / "output").exists()


def test_every_fault_is_reported_with_its_way_out(cli, tmp_path):
    (tmp_path / "taken").touch()
    with StandIn() as notion:
        configure(
            tmp_path,
            notion=notion.config,
            training={"model_name": "./absent", "output_dir": "taken/output", "device": "cpu"},
            study={"writer_model": "./absent"},
            answer={"embedding_model": "./absent", "reranker_model": "./absent"},
            dashboard={"host": "0.0.0.0"},
        )
        result = cli("doctor", "--json", code=1, NOTION_TOKEN="ntn_mistyped")
    found = findings(result)
    ways_out = {
        "config": "DASHBOARD_TOKEN",
        "notion": ".env",
        "disk": "training.output_dir",
        "model": "training.model_name",
        "writer": "study.writer_model",
        "embedding": "answer.embedding_model",
        "reranker": "answer.reranker_model",
    }
    for check, way_out in ways_out.items():
        assert found[check][0] == "error" and way_out in found[check][1]
    assert "ntn_mistyped" not in result.stdout + result.stderr
