import json

import pytest

from agent.config import load_config
from agent.errors import InputError


def test_all_faults_are_reported_at_once_with_their_paths(cli, tmp_path):
    faulty = {"training": {"lora_rank": 8, "use_4bit": "yes"}, "schedule": {"cron": "2am"}, "x": {}}
    (tmp_path / "config.json").write_text(json.dumps(faulty))
    error = cli("train", "corpus", "--set", "dashboard.port=-1", code=2).stderr
    assert "training.lora_rank: unknown key; did you mean lora_r?" in error
    for path in ("training.use_4bit:", "schedule.cron:", "dashboard.port:", "x: unknown key"):
        assert path in error


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_paths_start_at_the_files_folder(tmp_path, encoding):
    file = tmp_path / "config.json"
    file.write_text('{"corpus": {"dir": "页 面"}, "training": {"lora_r": null}}', encoding=encoding)
    config = load_config(file, ["training.learning_rate=1e-4", "training.model_name=./m"])
    assert config.corpus.dir == tmp_path / "页 面"
    assert config.training.output_dir == tmp_path / "output"
    assert config.training.model_name == str(tmp_path / "m")
    assert (config.training.lora_r, config.training.learning_rate) == (64, 1e-4)


def test_a_trailing_comma_is_explained(tmp_path):
    (tmp_path / "config.json").write_text('{"training": {},}')
    with pytest.raises(InputError, match=r"line 1.*no comma before"):
        load_config(tmp_path / "config.json")


def test_secrets_come_from_the_env_file(tmp_path, monkeypatch):
    monkeypatch.delenv("NOTION_TOKEN", raising=False)
    (tmp_path / "config.json").write_text("{}")
    (tmp_path / ".env").write_text("NOTION_TOKEN=a${b}\r\n", encoding="utf-8-sig")
    assert load_config(tmp_path / "config.json").secret("NOTION_TOKEN") == "a${b}"
