"""Takes a forgotten page's title out of the synced and imported pages, without Notion."""

import json
import re
from dataclasses import replace
from pathlib import Path

from agent import storage
from agent.corpus.exclusions import climb
from agent.corpus.imports import ImportRecord, earlier_imports, numbered, remove_empty_folders
from agent.corpus.listing import IMPORTED
from agent.corpus.naming import safe_name
from agent.corpus.sync_index import FILE_NAME, lineage, open_index, page_reports
from agent.hashing import sha256
from agent.hldp import Block, page_path, parse, write
from agent.hldp.page import SCHEME
from agent.sources.files import HLDP
from agent.sources.ids import OWNER_DIGITS, attachment_id, is_attachment_of, owner_prefix
from agent.sources.shapes import UNTITLED
from agent.sources.tree import name_and_id
from agent.sync.mirror import Mirror


def strike_title(corpus: Path, identity: str) -> None:
    """For the holder of the corpus lock.

    The page's own files tell the title, so they are deleted last, and a repeat finishes the work.
    """
    if (corpus / FILE_NAME).exists():
        _in_mirror(corpus, identity)
    imports = earlier_imports(corpus / IMPORTED)
    for folder, record in imports.items():
        for file, path in record.written(folder).items():
            if (name_and_id(file)[1] or f"{IMPORTED}/{folder.name}/{file}") == identity:
                title = parse(storage.decode(path.read_bytes())).title
                for other in sorted(imports, key=lambda other: other == folder):
                    if other == folder or any(
                        identity in ids for ids in imports[other].links.values()
                    ):
                        _in_import(other, imports[other], identity, title)
                break


def _in_mirror(corpus: Path, identity: str) -> None:
    parents = lineage(corpus)[0]
    with open_index(corpus) as index:
        mirror = Mirror(corpus, index)
        own = mirror.find(identity)
        if own and (text := mirror.text(own)):
            title = parse(text).title
            for page in list(mirror.records.values()):
                is_below = identity in climb(parents, page.id)
                names_it = any(id == identity for _, id, _ in json.loads(page.depends))
                if page is own or not (is_below or names_it):
                    continue
                for record in [page, *mirror.attachments(page.id).values()]:
                    file = _moved(record.file, safe_name(title)) if is_below else record.file
                    text = mirror.text(record) or ""
                    text = text and _without_title(
                        text, title, is_below, names_it and record is page
                    )
                    if not text:  # It was edited by hand, so the next sync writes it anew.
                        (mirror.folder / record.file).unlink(missing_ok=True)
                    digest = text and sha256(text)
                    mirror.store(replace(record, file=file, digest=digest, stamp=""), text)
            for report in page_reports(corpus):
                if identity in climb(parents, report.identity):
                    path = " / ".join(
                        UNTITLED if t == title else t for t in report.path.split(" / ")
                    )
                    index.report(replace(report, path=path))
                elif report.identity == parents.get(identity):
                    index.report(
                        replace(
                            report, problems=tuple(p for p in report.problems if title not in p)
                        )
                    )
        mirror.remove(identity)


def _in_import(folder: Path, record: ImportRecord, identity: str, title: str) -> None:
    written, prefix = record.written(folder), f"{IMPORTED}/{folder.name}/"
    ids = {file: name_and_id(file)[1] or prefix + file for file in written}
    own = [file for file, id in ids.items() if id == identity]
    own += [file for file, id in ids.items() if is_attachment_of(id, identity)]
    # Markdown without ids has its children in a folder of its own name.
    inside = identity.removeprefix(prefix).removesuffix(HLDP)
    name = inside.rpartition("/")[2] if identity.startswith(prefix) else safe_name(title)
    moves: dict[str, str] = {}
    naming = set()
    for file in sorted(written.keys() - set(own)):
        if identity in climb(record.parents, ids[file]) or file.startswith(inside + "/"):
            moves[file] = _moved(file, name)
        if identity in record.links.get(ids[file], ()) or record.parents.get(identity) == ids[file]:
            naming.add(file)
    _keep_apart(moves, ids, prefix)
    record.files += map(sha256, moves.values())
    record.save(folder)
    for file in naming | moves.keys():
        text, new = storage.decode(written[file].read_bytes()), moves.get(file, file)
        storage.write_text(folder / new, _without_title(text, title, file in moves, file in naming))
        if new != file:
            written[file].unlink()
    if (
        identity == record.root
        and not (renamed := folder.with_name(f"{UNTITLED} {identity}")).exists()
    ):
        folder = folder.rename(renamed)
    for file in own[::-1]:
        (folder / file).unlink()
    remove_empty_folders(folder)


def _keep_apart(moves: dict[str, str], ids: dict[str, str], prefix: str) -> None:
    """A page without an id is known by its path: it needs a free one, and its files new ids."""
    attached: dict[str, list[str]] = {}
    for file in moves:
        attached.setdefault(ids[file][:OWNER_DIGITS], []).append(file)
    for file, new in moves.items():
        if new != file and not name_and_id(file)[1]:
            options = (stem + HLDP for stem in numbered(new.removesuffix(HLDP)))
            moves[file] = new = next(option for option in options if option not in ids)
            for other in attached.get(owner_prefix(ids[file]), ()):
                id = attachment_id(prefix + new, name_and_id(other)[0])
                moves[other] = moves[other].replace(ids[other], id)


def _moved(file: str, old: str) -> str:
    *folders, name = file.split("/")
    return "/".join([*(UNTITLED if folder == old else folder for folder in folders), name])


def _without_title(text: str, title: str, in_path: bool, in_content: bool) -> str:
    page = parse(text)
    if in_path:
        page.path = _moved(page.path, page_path([title]).removeprefix(SCHEME))
    if in_content:
        pattern = re.compile(rf"(?<![A-Za-z0-9]){re.escape(title)}(?![A-Za-z0-9])")

        def untitled(text: str) -> str:
            return "" if text == title else pattern.sub(UNTITLED, text)

        def block(old: Block) -> Block:
            return Block(old.tag, untitled(old.text), list(map(block, old.children)))

        properties = [(name, untitled(value)) for name, value in page.properties]
        page = replace(page, blocks=list(map(block, page.blocks)), properties=properties)
    return write(page)
