"""An export's files, from a zip, zips in a zip, parts or a folder. No entry is ever unpacked."""

import re
import shutil
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from agent.errors import InputError
from agent.sources.files import (
    HLDP,
    MARKDOWN,
    check_size,
    is_litter,
    read_bytes,
    split_suffix,
    walk,
)
from agent.sources.tree import WRAPPER, FolderTree, name_and_id

MAX_FILES = 500_000
MAX_TEXT_BYTES = 2**30
MAX_ZIP_DEPTH = 3
MAX_FOLDER_DEPTH = 100
MAX_GROWTH = 20
"""A zip in a zip is compressed already, so one that swells more than this is a bomb."""
HOW_TO_EXPORT = (
    'In Notion, choose ••• > Export, with the format "Markdown & CSV" and "Include subpages".'
)
_PART = re.compile(r"(Export(?:Block)?-[0-9a-f-]{36})-Part-(\d+)", re.I)
_SMALLER = "Export fewer pages at a time."
_BROKEN = (BadZipFile, zlib.error, EOFError, NotImplementedError)
Source = Path | tuple[ZipFile, ZipInfo]


@dataclass(slots=True)
class Export:
    pages: dict[str, Source] = field(default_factory=dict)
    """The .md and .hldp files, by their relative paths."""
    others: dict[str, Source] = field(default_factory=dict)

    def read(self, name: str) -> bytes:
        source = self.pages.get(name) or self.others[name]
        if isinstance(source, Path):
            return read_bytes(source)
        check_size(source[1].file_size)
        with _open_entry(*source) as entry:
            return entry.read(source[1].file_size + 1)

    def attached_pages(self) -> set[str]:
        """Notion gives every page an id, so Markdown without one in a page's folder is a file."""
        tree = FolderTree([*self.pages, *self.others])
        plain = (f for f in self.pages if split_suffix(f)[1] != HLDP and not name_and_id(f)[1])
        return {
            f for f in plain if (above := tree.ancestors(f)) and above[-1].id and above[-1].file
        }


@contextmanager
def open_export(path: Path, skip: Path) -> Iterator[Export]:
    """Checks the limits on the sizes that the archive declares, before any page is read."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Name an export's zip, or a folder.")
    with ExitStack() as stack:
        reader = _Reader(stack)
        for source in _with_other_parts(path):
            if source.is_dir():
                reader.add_folder(source, skip)
            elif split_suffix(source.name)[1] in (*MARKDOWN, HLDP):
                reader.add(source.name, source)
            else:
                reader.add_zip(source, source.name, "", 1)
        reader.check(path)
        yield reader.export


def _with_other_parts(path: Path) -> list[Path]:
    """One part alone would replace an earlier import with a fragment."""
    part = _PART.search(path.name)
    if not part:
        return [path]
    return sorted(other for other in path.parent.iterdir() if f"{part[1]}-" in other.name)


class _Reader:
    def __init__(self, stack: ExitStack) -> None:
        self.export, self._stack = Export(), stack
        self._files = self._text_bytes = self._zip_bytes = self._outer_bytes = 0
        self._parts: dict[str, set[int]] = {}

    def add(self, name: str, source: Source) -> None:
        self._files += 1
        if self._files > MAX_FILES:
            raise InputError(f"The export holds over {MAX_FILES:,} files. {_SMALLER}")
        if name.count("/") > MAX_FOLDER_DEPTH:
            raise InputError(f"The export's folders nest over {MAX_FOLDER_DEPTH} deep. {_SMALLER}")
        self._note_part(name.rpartition("/")[0])
        if split_suffix(name)[1] not in (*MARKDOWN, HLDP):
            self.export.others[name] = source
            return
        size = source.lstat().st_size if isinstance(source, Path) else source[1].file_size
        try:
            check_size(size)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        self._text_bytes += size
        if self._text_bytes > MAX_TEXT_BYTES:
            raise InputError(f"The export holds over {MAX_TEXT_BYTES >> 30} GB of text. {_SMALLER}")
        self.export.pages[name] = source

    def add_folder(self, folder: Path, skip: Path) -> None:
        self._note_part(folder.name)
        found = [prefix + file for prefix, files in walk(folder, [skip]) for file in files]
        names = [name for name in found if not is_litter(name.rpartition("/")[2])]
        parts = _parts(names)
        for name in names:
            path = folder / name
            if name in parts:
                self.add_zip(path, name, _prefix(name), 1)
            else:
                self.add(name, path)

    def add_zip(self, source: Path | IO[bytes], label: str, prefix: str, depth: int) -> None:
        self._note_part(label)
        if isinstance(source, Path):
            self._outer_bytes += source.stat().st_size
        try:
            archive = self._stack.enter_context(ZipFile(source, metadata_encoding="utf-8"))
        except UnicodeDecodeError:
            raise InputError(
                f"The names in {label} are not UTF-8. Unpack it, and import the folder."
            ) from None
        except _BROKEN:
            raise InputError(
                f"{label} is not a zip, or not a whole one. Download it again. {HOW_TO_EXPORT}"
            ) from None
        entries = {_entry_name(info, label): info for info in archive.infolist()}
        entries.pop("", None)
        parts = _parts(list(entries))
        for name, info in entries.items():
            if name in parts:
                self._add_inner_zip(archive, info, prefix + name, depth + 1)
            else:
                self.add(prefix + name, (archive, info))

    def _add_inner_zip(self, archive: ZipFile, info: ZipInfo, name: str, depth: int) -> None:
        if depth > MAX_ZIP_DEPTH:
            raise InputError(f"{name}: zips nest over {MAX_ZIP_DEPTH} deep. Import the inner one.")
        self._zip_bytes += info.file_size
        if self._zip_bytes > MAX_GROWTH * self._outer_bytes + 2**26:
            raise InputError(f"{name} swells over {MAX_GROWTH} times, as no export does. Check it.")
        # A file without a name: its pages are not redacted, and a kill leaves nothing behind.
        copy = self._stack.enter_context(TemporaryFile())  # noqa: SIM115
        try:
            with _open_entry(archive, info) as entry:
                shutil.copyfileobj(entry, copy)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        self.add_zip(copy, name, _prefix(name), depth)

    def _note_part(self, name: str) -> None:
        for export, number in _PART.findall(name):
            self._parts.setdefault(export, set()).add(int(number))

    def check(self, path: Path) -> None:
        for numbers in self._parts.values():
            missing = min(set(range(1, len(numbers) + 2)) - numbers)
            if missing < max(numbers):
                raise InputError(
                    f"Part {missing} of the export is missing. Put all its parts in one folder."
                )
        html = (name for name in self.export.others if split_suffix(name)[1] == ".html")
        has_notion_pages = any(name_and_id(name)[1] for name in self.export.pages)
        if not has_notion_pages and any(name_and_id(n)[1] or not self.export.pages for n in html):
            raise InputError(f"{path} is an HTML export, which cannot be read. {HOW_TO_EXPORT}")
        if not (self.export.pages or any(name_and_id(name)[1] for name in self.export.others)):
            raise InputError(f"{path} holds no pages: it has no .md file. {HOW_TO_EXPORT}")


def _prefix(name: str) -> str:
    return name[: name.rfind("/") + 1]


def _parts(names: list[str]) -> set[str]:
    """The zips that hold pages. Beside pages, a zip without an export's name is an attachment."""
    zips = {name for name in names if split_suffix(name)[1] == ".zip"}
    if any(split_suffix(name)[1] in (*MARKDOWN, HLDP, ".html") for name in names):
        return {name for name in zips if WRAPPER.search(name.rpartition("/")[2]) and _is_top(name)}
    return zips


def _is_top(name: str) -> bool:
    """An old export that was attached to a page lies in that page's folder."""
    return not any(name_and_id(f"{folder}.md")[1] for folder in _own_folders(name))


def _own_folders(name: str) -> list[str]:
    return [folder for folder in name.split("/")[:-1] if not WRAPPER.search(folder)]


def _entry_name(info: ZipInfo, label: str) -> str:
    """Empty for a folder or for litter."""
    name = info.filename.replace("\\", "/")
    parts = [part for part in name.split("/") if part not in ("", ".")]
    if ".." in parts:
        raise InputError(f"{label} has an entry that leads outside it: {name!r}. {HOW_TO_EXPORT}")
    return "" if name.endswith("/") or any(map(is_litter, parts)) else "/".join(parts)


@contextmanager
def _open_entry(archive: ZipFile, info: ZipInfo) -> Iterator[IO[bytes]]:
    # The other methods cannot be stopped at the declared size.
    if info.flag_bits & 1 or info.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise InputError("encrypted, or packed in a rare way. Unpack it, and import the folder.")
    try:
        with archive.open(info) as entry:
            yield entry
    except _BROKEN:
        raise InputError("damaged in the zip. Download the export again.") from None
