"""Fetching weights into the Hub's cache. Its own client starts a broken download from zero."""

import hashlib
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock
from huggingface_hub import get_hf_file_metadata, hf_hub_url
from huggingface_hub.file_download import http_get
from huggingface_hub.utils import build_hf_headers, tqdm

Progress = Callable[[int, int], None]
"""Is given the megabytes that are here, and their total."""


class NoBar(tqdm):
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options | {"disable": True})


def download(name: str, snapshot: Path, files: Iterable[str], progress: Progress | None) -> None:
    """Store `files` as the blobs that `snapshot_download` then finds, and links to."""
    urls = [hf_hub_url(name, file, revision=snapshot.name) for file in sorted(files)]
    stored = {url: get_hf_file_metadata(url) for url in urls}
    total, done = sum(each.size or 0 for each in stored.values()), 0

    def report(before: int, own: int) -> None:
        if progress:
            progress((before + own) // 10**6, total // 10**6)

    for url, each in stored.items():
        blob = snapshot.parent.parent / "blobs" / Path(str(each.etag)).name
        part = blob.with_name(f"{blob.name}.part")
        with FileLock(f"{part}.lock"):  # A run and `doctor` may both want it.
            if not blob.exists():
                _continue(url, part, each.size, partial(report, done) if progress else None)
                _check(part, blob.name)
                part.rename(blob)
        done += each.size or 0


def _continue(url: str, part: Path, size: int | None, report: Callable[[int], None] | None) -> None:
    class Meter(NoBar):
        def update(self, n: float | None = 1) -> None:
            assert report
            report(file.tell() + int(n or 0))

    with part.open("ab") as file:
        http_get(
            url,
            file,
            resume_size=file.tell(),
            headers=build_hf_headers(),
            expected_size=size,
            tqdm_class=Meter if report else None,
        )


def _check(part: Path, etag: str) -> None:
    """A power cut may have left zeros in the part. A large file's ETag is its SHA-256."""
    with part.open("rb") as file:
        if len(etag) == 64 and hashlib.file_digest(file, "sha256").hexdigest() != etag:
            part.unlink()
            raise OSError("it arrived damaged")
