import os

import pytest

from agent.config import make_config
from agent.corpus.exclusions import exclude_page
from agent.corpus.listing import list_files, unmatched_exclusions
from agent.corpus.reading import read_corpus, read_file
from agent.errors import InputError

A, B, C = (letter * 32 for letter in "abc")
CLEAN = "# 值班 On-call\n\nOwner: Ada\nTeam: Platform\n\n- Answer\n\n```\nrun\nit\n```\n"


def put(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


@pytest.fixture
def read(tmp_path):
    def read(files, **config):
        return read_corpus(put(tmp_path / "corpus", files), make_config(config, tmp_path))

    return read


def paths(corpus):
    return [page.page.path.removeprefix("HLDP://") for page in corpus.pages]


def test_files_as_people_save_them_read_like_clean_ones(read):
    files = {
        "clean.md": CLEAN,
        "bom.md": CLEAN.encode("utf-8-sig"),
        "little.md": CLEAN.replace("\n", "\r\n").encode("utf-16"),
        "big.md": ("\ufeff" + CLEAN).encode("utf-16-be"),
        "mac.md": CLEAN.replace("\n", "\r"),
        "UPPER.MD": CLEAN,
        "yaml.markdown": "\ufeff---\r\ndate: 2026-01-01\r\n---\r\n" + CLEAN,
    }
    files["written.HLDP"] = read(files).pages[0].text.replace("\n", "\r\n").encode("utf-16")
    litter = ["__MACOSX/a.md", "._clean.md", ".DS_Store", ".git/a.md", "~$clean.md", "a.png"]
    corpus = read(files | dict.fromkeys(litter, b"\0\xff"))
    assert [page.file for page in corpus.pages] == sorted(files)
    assert len({page.digest for page in corpus.pages}) == 1


def test_every_unreadable_file_is_named_with_its_cause(read, tmp_path):
    put(tmp_path / "corpus", {"good.md": "Fine", "huge.md": ""})
    os.truncate(tmp_path / "corpus/huge.md", 2**30)
    os.mkfifo(tmp_path / "corpus/pipe.md")
    (tmp_path / "corpus/link.md").symlink_to("nowhere")
    bad = {"gbk.md": "值班".encode("gbk"), "bare.md": "ab".encode("utf-16-le"), "a.hldp": "[QUOTE]"}
    with pytest.raises(InputError) as raised:
        read(bad)
    for cause in (
        "gbk.md: not UTF-8",
        "bare.md: not UTF-8",
        "a.hldp: line 1",
        "huge.md: over the limit",
        "pipe.md: not a regular file",
        "link.md: No such file",
    ):
        assert cause in str(raised.value)


def test_a_missing_or_empty_folder_is_an_error(read, tmp_path):
    with pytest.raises(InputError, match="is not a folder"):
        read({})
    with pytest.raises(InputError, match="holds no page"):
        read({"blank.md": " \n"})


def test_paths_have_true_titles_and_neither_ids_nor_teamspaces(read):
    top = "Export-d2b14fbf-86de-4508-a1b2-6515ff8d7aab-Part-{}/Private & Shared"
    corpus = read(
        {
            f"{top.format(1)}/Cut sho {A}.md": "# Cut short / whole",
            f"{top.format(2)}/Cut sho/Rows {B}_all.csv": "Name",
            f"{top.format(2)}/Cut sho/Rows/.NET {C}.md": "# .NET\n\nOwner: Ada, who knows it well.",
            "notes/team/plain.hldp": "Text",
        }
    )
    assert paths(corpus) == [
        "Cut short ／ whole",
        "Cut short ／ whole/Rows/.NET",
        "notes/team/plain",
    ]
    assert [page.identity for page in corpus.pages] == [A, C, "notes/team/plain.hldp"]
    assert corpus.pages[1].page.properties == (("Owner", "Ada, who knows it well."),)


def test_pages_of_one_name_keep_their_own_children(read):
    files = {f"Same {A}.md": "# One", f"Same {B}.md": "# Two", f"Same/y {'d' * 32}.md": "# y"}
    assert {"One/x", "Two/y"} < set(paths(read(files | {f"Same aaaa-aaaa/x {C}.md": "# x"})))


def test_the_sample_gives_way_to_any_other_page(read):
    assert paths(read({"sample/.sample": "", "sample/a.md": "Text"})) == ["sample/a"]
    corpus = read({"mine.md": "Text"})
    assert paths(corpus) == ["mine"] and "sample is left out" in corpus.notes[0]


def test_globs_exclude_and_weigh_files_and_folders(read):
    files = ["a.md", "hr/b.md", "x/hr/c.md", "x/d.md", "x/y/e.md", "x/[old]/f.md"]
    weights = {"x": 2, "**/e.md": 0.5, "typo": 3}
    corpus = read(
        dict.fromkeys(files, "T"), corpus={"exclude": ["hr/", "x/[old]"], "weights": weights}
    )
    assert {p.file: p.weight for p in corpus.pages} == {"a.md": 1, "x/d.md": 2, "x/y/e.md": 0.5}
    assert "'typo'" in corpus.notes[-1]


def test_exclusion_goes_by_identity_and_stores_no_name(read, tmp_path):
    files = {f"Top {A}.md": "# Top", f"Top {A}/Child {B}.md": "# Child", "x/Diary.md": "Text"}
    assert paths(read(files | {"x/y.md": "T"}, notion={"exclude": [A]})) == ["x/Diary", "x/y"]
    exclude_page(tmp_path / "corpus", A)
    exclude_page(tmp_path / "corpus", "x/Diary.md")
    assert paths(read({f"copy/Top {A}.md": "# Top"})) == ["Untitled/Child", "x/y"]
    assert paths(read_corpus(tmp_path / "corpus/x", make_config({}, tmp_path))) == ["y"]
    assert "Diary" not in (tmp_path / "corpus/.excluded.json").read_text()
    with pytest.raises(InputError, match="damaged"):
        read({".excluded.json": "{"})


def test_own_files_are_redacted_as_they_are_read_and_never_changed(read, tmp_path):
    corpus = read({"a.hldp": "[QUOTE]password: hunter2[/QUOTE]"})
    assert "hunter2" not in repr(corpus) and corpus.notes == ["Redacted 1 password in a.hldp"]
    assert "hunter2" in (tmp_path / "corpus/a.hldp").read_text()


def test_a_files_stamp_follows_the_title_of_its_parent(tmp_path):
    folder = put(tmp_path, {f"Top {A}.md": "# Old", f"Top {A}/Child {B}.md": "# Child"})
    (folder / "loop").symlink_to(folder)
    config = make_config({}, tmp_path)
    _, child = list_files(folder, config)
    before = child.stamp(), read_file(child, config).page.path
    put(folder, {f"Top {A}.md": "# Newer"})
    assert child.stamp() != before[0]
    assert (before[1], read_file(child, config).page.path) == (
        "HLDP://Old/Child",
        "HLDP://Newer/Child",
    )


def test_the_corpus_globs_hold_from_any_folder(read, tmp_path):
    put(tmp_path / "elsewhere", {"private/c.md": "T", "d.md": "T"})
    read(dict.fromkeys(["hr/private/a.md", "hr/b.md"], "T"))
    (tmp_path / "corpus/linked").symlink_to(tmp_path / "elsewhere")
    config = make_config({"corpus": {"exclude": ["hr/private", "linked/private"]}}, tmp_path)
    assert paths(read_corpus(tmp_path / "corpus/hr", config)) == ["b"]
    assert paths(read_corpus(tmp_path / "corpus/linked", config)) == ["d"]
    assert "corpus/hr/private/a" not in paths(read_corpus(tmp_path, config))


def test_a_glob_follows_a_file_through_a_rename_and_then_an_edit(read, tmp_path):
    corpus, exclude = tmp_path / "corpus", {"exclude": ["hr/private", "typo"]}
    assert paths(read({"hr/private/a.md": "T", "b.md": "T"}, corpus=exclude)) == ["b"]
    (corpus / "hr/private").rename(corpus / "hr/confidential")
    assert paths(read({}, corpus=exclude)) == ["b"]
    assert paths(read({"hr/confidential/a.md": "Edited"}, corpus=exclude)) == ["b"]
    assert unmatched_exclusions(make_config({"corpus": exclude}, tmp_path)) == ["typo"]
    assert "private" not in (corpus / ".matched.json").read_text()
    assert len(paths(read({}, corpus={"exclude": ["hr/private/"]}))) == 2


@pytest.mark.parametrize("glob", ["notion/Home/HR*", "notion/Home/HR", "notion/Home/HR/Pay"])
def test_a_glob_follows_a_notion_page_and_its_later_children(home, notion, glob):
    hr = notion.add_page("HR", "Text", parent=notion.add_page("Home", "Text"))
    _, pay = notion.add_database("Pay", parent=hr)
    rows = {notion.add_page("Ada", "Text", parent=pay)}
    home.sync()
    home.configure("corpus", exclude=[glob])
    notion.rename(hr, "People")
    rows.add(notion.add_page("Bo", "Text", parent=pay))
    home.sync()
    assert home.ids() - home.pages().keys() == rows | ({hr} if glob.endswith("*") else set())


def test_excluding_old_copies_leaves_the_pages_themselves(read, tmp_path):
    files = {f"old/Top {A}.md": "# Top", f"new/Top {A}.md": "# Top"}
    assert paths(read(files, corpus={"exclude": ["old"]})) == ["Top"]
    (tmp_path / f"corpus/old/Top {A}.md").unlink()
    assert paths(read({}, corpus={"exclude": ["old"]})) == ["Top"]


def test_a_forgotten_page_stays_out_under_any_name(read, cli):
    text = "The salary bands are reviewed in March.\n"
    read({"notes/Pay.md": text, "notes/Twin.md": f"# Twin\n\n{text}"})
    cli("forget", "Pay", "--yes")
    back = {"notes (1)/Pay.md": "Edited since.", "x/Other.md": text.replace("\n", "\r\n")}
    assert paths(read(back)) == ["notes/Twin"]


def test_forget_deletes_true_copies_and_no_file_with_another_secret(read, cli, tmp_path):
    wifi = "# Wifi\n\nPassword: tide4river\n"
    read({"a/Wifi.md": wifi, "a/Copy.md": wifi, "b/Wifi.md": wifi.replace("4", "5"), "c.md": "T"})
    cli("forget", "a/Wifi.md", "--yes")
    assert sorted(path.name for path in tmp_path.glob("corpus/*/*")) == ["Wifi.md"]
    assert "already" in cli("forget", "a/Wifi.md", "--yes").stdout
    assert "--removed" in cli("forget", "Nothing", "--yes", code=2).stderr
