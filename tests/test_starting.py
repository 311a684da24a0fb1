import json

from tests.conftest import ROOT


def test_init_writes_the_config_and_the_sample_and_names_the_licence(cli, tmp_path):
    printed = cli("init").stdout
    assert "non-commercial" in printed
    assert "NOTION_TOKEN" in printed
    assert (tmp_path / "config.json").read_text() == (ROOT / "config.json").read_text()
    assert (tmp_path / "corpus/sample/.sample").exists()


def test_init_keeps_what_exists(cli, tmp_path):
    cli("init", "--config", "team/my.json", "--set", "training.seed=7")
    (tmp_path / "team/corpus/Mine.md").write_text("Mine.")
    assert "Kept" in cli("init", "--config", "team/my.json").stdout
    assert json.loads((tmp_path / "team/my.json").read_text())["training"]["seed"] == 7
    assert (tmp_path / "team/corpus/Mine.md").exists()


def test_the_demo_trains_in_its_own_folder_and_shows_answers(cli, tmp_path, tiny_model):
    settings = f"--set=training.model_name={tiny_model}", "--set=training.max_steps=3"
    printed = cli("demo", *settings).stdout
    assert "Watch at http://127.0.0.1:" in printed
    assert printed.count("before:") == printed.count("after:") == 5
    assert [path.name for path in tmp_path.iterdir()] == ["demo"]
    assert (tmp_path / "demo/output/current/adapter_config.json").exists()


def test_the_demo_leaves_someone_elses_folder_alone(cli, tmp_path):
    (tmp_path / "demo").mkdir()
    (tmp_path / "demo/notes.txt").touch()
    assert "--folder" in cli("demo", code=2).stderr


def test_a_folder_that_cannot_be_written_is_named(cli, tmp_path):
    (tmp_path / "file").touch()
    error = cli("demo", "--folder", "file/demo", code=1).stderr
    assert error.startswith(f"Error: Cannot use {tmp_path}/file/demo")
    assert error.count("\n") == 1
