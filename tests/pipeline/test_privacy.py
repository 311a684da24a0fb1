"""A removed page leaves no byte behind, and what we write is closed to other users."""

import itertools
import json
import os
import shutil
import signal
import sys

import pytest

from tests.conftest import environment
from tests.forking import Forked, run_agent
from tests.notion_standin import StandIn, block, mention
from tests.project import Project
from tests.releases.make import HERE

SYNCED = ("forget_synced", "forget_by_url", "trash", "unshare", "notion_exclude")
OWN = ("forget_own", "forget_renamed", "forget_link", "delete", "corpus_exclude")
IMPORTED = ("forget_imported", "import_without")
ROUTES = (*SYNCED, *OWN, *IMPORTED, "forget_copied_in", "edit")
TOP, CHILD = "a" * 32, "b" * 32


def marker(route):
    """One word that no stemmer shortens."""
    return f"Zq{route.replace('_', '')}xq"


def body(route):
    return f"The safe in room {ROUTES.index(route) + 40} is called {marker(route)} by the staff."


def holding(folder, word):
    """Every file or folder with the word in its name or its bytes."""
    word = word.lower().encode()
    return [
        path.relative_to(folder).as_posix()
        for path in sorted(folder.rglob("*"))
        if word in os.fsencode(path.name).lower()
        or (path.is_file() and word in path.read_bytes().lower())
    ]


def write_notes(folder, routes):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for route in routes:
        (folder / f"{marker(route)}.md").write_text(f"# {marker(route)}\n\n{body(route)}\n")
    for name in ("Parking", "Printers"):
        (folder / f"{name}.md").write_text(f"# {name}\n\n{name} can be found in the basement.\n")
    return folder


@pytest.fixture(scope="module")
def planted(tmp_path_factory, tiny_model, run_command):
    """A page for each route, in a model, an export, the index and a paused run."""
    project = Project(tmp_path_factory.mktemp("planted"), tiny_model)
    elsewhere = tmp_path_factory.mktemp("elsewhere")

    def run(*args):
        done = run_command(args, cwd=project.folder, env=environment(), input="")
        assert done.returncode == 0, done.stdout + done.stderr

    with StandIn() as notion:
        home, ids = notion.add_page("Home", "Welcome to the wiki."), {}
        for number in range(8):
            notion.add_page(f"Desk {number}", f"Desk {number} is by the window.", parent=home)
        for route in SYNCED:
            ids[route] = notion.add_page(marker(route), body(route), parent=home)
            notion.add_page("Below", "A page below it.", parent=ids[route])
        link = block("paragraph", ["See ", mention("page", ids["forget_synced"])])
        notion.add_page("Links", link, parent=home)
        (project.folder / ".env").write_text(f"NOTION_TOKEN={notion.token}\n")
        project.set("notion", **notion.config)
        for route in OWN:
            project.write(f"own/{marker(route)}.md", f"# {marker(route)}\n\n{body(route)}\n")
        link = project.corpus / f"own/{marker('forget_link')}.md"
        link.symlink_to(link.rename(elsewhere / link.name))
        name = f"{marker('forget_copied_in')} {TOP}"
        project.write(f"{name}.md", f"# {marker('forget_copied_in')}\n\n{body('forget_copied_in')}")
        project.write(f"{name}/Below {CHILD}.md", "# Below\n\nA page below it.")
        project.write("Edited.md", f"# Edited\n\nThe door is blue. {body('edit')}\n")
        run("sync")
        run("import", write_notes(elsewhere / "notes", IMPORTED))
        project.set("study", enabled=True)
        project.set("exam", enabled=True)
        project.set("answer", model=False)
        project.train()
        run("use", project.runs[0].id)
        run("export", "--format", "merged", "--to", "served")
        run("ask", "What is the safe called?")
        project.set(max_minutes=1e-6)
        assert project.train().status == "paused"
        yield project, notion, ids, elsewhere


@pytest.mark.xdist_group("planted")
@pytest.mark.parametrize("route", ROUTES)
def test_a_removed_page_is_in_no_name_and_no_byte(route, planted, cli, tmp_path):
    project, notion, ids, elsewhere = planted
    shutil.copytree(project.folder, tmp_path, symlinks=True, dirs_exist_ok=True)
    for id in ids.values():  # The routes share one workspace.
        notion.set(id, trashed=False, shared=None)
    word, config = marker(route), json.loads((tmp_path / "config.json").read_text())
    own = tmp_path / f"corpus/own/{word}.md"
    assert any(path.startswith("output/cache") for path in holding(tmp_path, word))
    if route.startswith("forget"):
        (tmp_path / "output/daemon").mkdir(exist_ok=True)
        (tmp_path / "output/daemon/runs.log").write_text(f"Learnt worst: {word}\nDone.\n")

    match route:
        case "forget_by_url":
            cli("forget", f"https://www.notion.so/Page-{ids[route]}", "--yes")
        case "forget_renamed":
            cli("forget", own.rename(tmp_path / "corpus/Moved.md"), "--yes")
        case "forget_link":
            assert "outside the corpus" in cli("forget", own, "--yes").stdout
        case "trash" | "unshare":
            getattr(notion, route)(ids[route])
        case "notion_exclude":
            config["notion"]["exclude"] = [ids[route]]
        case "corpus_exclude":
            config["corpus"] = {"exclude": ["own/*corpusexclude*"]}
        case "delete":
            own.unlink()
        case "import_without":
            cli("import", write_notes(elsewhere / "notes", ["forget_imported"]))
        case "edit":
            (tmp_path / "corpus/Edited.md").write_text("# Edited\n\nThe door is blue.\n")
        case _:
            cli("forget", word, "--yes")
    (tmp_path / "config.json").write_text(json.dumps(config))
    if route.startswith("forget"):
        assert holding(tmp_path, word) == []
    if route == "forget_imported":
        cli("import", write_notes(elsewhere / "notes (1)", IMPORTED))
    cli("sync")
    if not route.startswith("forget"):
        assert cli("models", "--json").stdout != "[]\n"
        cli("forget", "--removed", "--yes")

    left = {
        "corpus_exclude": [f"corpus/own/{word}.md"],
        "edit": [f"output/runs/{project.runs[1].id}/snapshot/pages.hldp"],  # Until it ends.
    }
    assert holding(tmp_path, word) == left.get(route, [])
    assert holding(tmp_path / "corpus", "Lunch is served")
    assert bool(list(tmp_path.rglob("*.safetensors"))) == (route == "edit")


def open_to_others(folder):
    paths = [folder, *folder.rglob("*")]
    return [path for path in paths if not path.is_symlink() and path.stat().st_mode & 0o077]


@pytest.fixture
def usual_umask():
    before = os.umask(0o022)
    yield
    assert os.umask(before) == 0o022


@pytest.mark.xdist_group("planted")
def test_what_the_commands_and_python_write_is_private(planted):
    folder = planted[0].folder
    for name in ("output", "served", ".env", "corpus/notion", "corpus/imported"):
        assert open_to_others(folder / name) == []
    assert open_to_others(folder / "corpus/own"), "the user's own files keep their modes"


@pytest.fixture
def release(tmp_path, usual_umask):
    shutil.copytree(HERE / "0.1.0", tmp_path, symlinks=True, dirs_exist_ok=True)
    return tmp_path


def test_what_an_earlier_release_left_open_is_closed(release, cli):
    (release / ".env").write_text("NOTION_TOKEN=secret\n")
    for path in release.rglob("*"):
        path.chmod(0o755 if path.is_dir() else 0o644)
    cli("status")
    for name in ("output", "served", ".env", "corpus"):
        assert open_to_others(release / name) == []


def die_in_forget(changes):
    """SIGKILL before a given one of the renames and deletions that follow the plan's."""
    seen = []

    def hook(event, args):
        if event == "os.rename" or (seen and event in ("os.remove", "os.rmdir")):
            seen.append(args)
        if len(seen) > changes + 1 and event != "os.kill":
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(hook)
    run_agent("forget", "Lunch", "--yes")


def test_a_killed_forget_is_finished_by_the_next_command(cli, tmp_path):
    for changes in itertools.count(0, 11):
        for name in ("corpus", "output"):
            shutil.rmtree(tmp_path / name, ignore_errors=True)
        shutil.copytree(HERE / "0.1.0", tmp_path, symlinks=True, dirs_exist_ok=True)
        with Forked(die_in_forget, changes, cwd=tmp_path, env=environment()) as child:
            if child.wait() == 0:
                break
            assert child.wait() == -signal.SIGKILL, child.stderr
        assert cli("models", "--json").stdout == "[]\n"
        assert holding(tmp_path, "Thursdays") == [] and not (tmp_path / "served").exists()
        assert "Forgotten" in cli("forget", "Lunch", "--yes").stdout
    assert changes > 30


def models_after_forgetting(cli, page):
    cli("forget", page, "--yes")
    return json.loads(cli("models", "--json").stdout)


def test_forget_finds_a_model_of_a_subfolder_and_spares_others(project, cli):
    project.set(max_steps=1)
    cli("train", "corpus/notes")
    assert len(models_after_forgetting(cli, "Team")) == 1
    assert models_after_forgetting(cli, "corpus/notes/Release.hldp") == []


def test_a_rename_is_no_removal_and_hides_nothing_even_with_an_edit(project, cli):
    project.set(max_steps=1)
    project.train()
    (project.corpus / "Team.md").rename(project.corpus / "notes/Crew.md")
    project.write("New.md", "A page that no model has seen.")
    assert [model["removed_pages"] for model in models_after_forgetting(cli, "New")] == [0]
    project.write("notes/Crew.md", "# Crew\n\nThe team is led by Ada Quill.\n")
    assert "under an earlier name" in cli("forget", "Crew", code=2).stdout
    assert models_after_forgetting(cli, "Crew") == []
