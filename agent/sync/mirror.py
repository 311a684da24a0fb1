"""The mirror's files. The index learns of a file before it exists, so a kill leaves no orphan."""

from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from agent import storage
from agent.corpus.sync_index import ATTACHED, MIRROR, Index, Known, Record, mirrored_pages
from agent.hashing import sha256
from agent.sources.ids import OWNER_DIGITS, owner_prefix


class Mirror:
    def __init__(self, corpus: Path, index: Index) -> None:
        self.folder, self._index = corpus / MIRROR, index
        self.records = mirrored_pages(corpus)
        self._attachments: dict[str, dict[str, Record]] = defaultdict(dict)
        for id, record in mirrored_pages(corpus, attachments=True).items():
            self._attachments[id[:OWNER_DIGITS]][id] = record
        self._sweep()

    def attachments(self, page: str) -> dict[str, Record]:
        return dict(self._attachments.get(owner_prefix(page), {}))

    def find(self, id: str) -> Record | None:
        """A page or an attachment."""
        return self.records.get(id) or self._attachments.get(id[:OWNER_DIGITS], {}).get(id)

    def attach(self, page: str, record: Record, text: str) -> bool:
        self._index.remember([(record.id, Known("attachment", page, "live"))])
        return self.store(record, text)

    def text(self, record: Record) -> str | None:
        """A page's file, unless it is missing or is no longer what sync wrote."""
        try:
            text = (self.folder / record.file).read_bytes().decode()
        except (OSError, ValueError):
            return None
        return text if sha256(text) == record.digest else None

    def store(self, record: Record, text: str) -> bool:
        """Returns whether the page's file had to be written."""
        old = self.find(record.id)
        replaced = old.file if old and old.file != record.file else None
        changed = not old or bool(replaced) or self.text(record) is None
        if not record.digest:
            (self.folder / record.file).unlink(missing_ok=True)
            changed = bool(old and old.digest)
        elif changed:
            if not old or replaced:
                self._index.set_stray(record.file, True)
            storage.write_text(self.folder / record.file, text)
        self._index.save(record, replaced)
        is_page = record.lead != ATTACHED
        (self.records if is_page else self._attachments[record.id[:OWNER_DIGITS]])[record.id] = (
            record
        )
        if replaced:
            self._sweep()
        return changed

    def expire(self, id: str) -> None:
        """Have a page read again, by this sync or the next."""
        if record := self.records.get(id):
            record.stamp = ""
            self._index.save(record)

    def withdraw(self, record: Record) -> None:
        """Delete a page's files until it is read again."""
        for each in [record, *self.attachments(record.id).values()]:
            (self.folder / each.file).unlink(missing_ok=True)

    def remove(self, id: str) -> None:
        """A page's attachments go with it."""
        for each in [*self.attachments(id), id]:
            self._index.drop(each)
            self._attachments.get(each[:OWNER_DIGITS], {}).pop(each, None)
        self.records.pop(id, None)
        self._sweep()

    def _sweep(self) -> None:
        for file in self._index.strays():
            path = self.folder / file
            storage.remove_leftovers(path)
            if not self._is_alias(path):
                path.unlink(missing_ok=True)
            with suppress(OSError):
                for parent in Path(file).parents[:-1]:
                    (self.folder / parent).rmdir()
            self._index.set_stray(file, False)

    def _is_alias(self, path: Path) -> bool:
        """On a Windows drive, a title that changed only its case still names the same file."""
        record = self.find(path.stem[-32:])
        with suppress(OSError):
            return record is not None and path.samefile(self.folder / record.file)
        return False
