"""The mirror's files. The index learns of a file before it exists, so a kill leaves no orphan."""

from contextlib import suppress
from pathlib import Path

from agent import storage
from agent.corpus.sync_index import MIRROR, Index, Record, mirrored_pages
from agent.hashing import sha256


class Mirror:
    def __init__(self, corpus: Path, index: Index) -> None:
        self.folder, self._index = corpus / MIRROR, index
        self.records = mirrored_pages(corpus)
        self._sweep()

    def text(self, record: Record) -> str | None:
        """A page's file, unless it is missing or is no longer what sync wrote."""
        try:
            text = (self.folder / record.file).read_bytes().decode()
        except (OSError, ValueError):
            return None
        return text if sha256(text) == record.digest else None

    def store(self, record: Record, text: str) -> bool:
        """Returns whether the page's file had to be written."""
        old = self.records.get(record.id)
        replaced = old.file if old and old.file != record.file else None
        changed = not old or bool(replaced) or self.text(record) is None
        if changed:
            if not old or replaced:
                self._index.set_stray(record.file, True)
            storage.write_text(self.folder / record.file, text)
        self._index.save(record, replaced)
        self.records[record.id] = record
        if replaced:
            self._sweep()
        return changed

    def expire(self, id: str) -> None:
        """Have a page read again, by this sync or the next."""
        if record := self.records.get(id):
            record.stamp = ""
            self._index.save(record)

    def withdraw(self, record: Record) -> None:
        """Delete a page's file until it is read again."""
        (self.folder / record.file).unlink(missing_ok=True)

    def remove(self, id: str) -> None:
        self._index.drop(id)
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
        record = self.records.get(path.stem[-32:])
        with suppress(OSError):
            return record is not None and path.samefile(self.folder / record.file)
        return False
