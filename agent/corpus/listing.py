"""Which files of a corpus count: one for each page, less all that is excluded."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fnmatch import translate
from pathlib import Path

from agent.config import Config
from agent.corpus.exclusions import excluded_pages, read_record
from agent.corpus.sync_index import MIRROR, lineage
from agent.errors import InputError
from agent.hashing import sha256
from agent.sources.files import HLDP, MARKDOWN, is_litter, split_suffix, walk
from agent.sources.ids import parse_ids
from agent.sources.tree import Ancestor, FolderTree, name_and_id

IMPORTED = "imported"
IMPORT_RECORD, IMPORT_VERSION = ".import.json", 1
SAMPLE_MARKER = ".sample"


@dataclass(frozen=True, slots=True)
class CorpusFile:
    folder: Path
    file: str
    identity: str
    weight: float
    ancestors: tuple[Ancestor, ...]

    @property
    def path(self) -> Path:
        return self.folder / self.file

    def stamp(self) -> str:
        """Changes when the file does, or a file that gives a title to its path."""
        files = [self.file, *(ancestor.file for ancestor in self.ancestors if ancestor.file)]
        stats = [(self.folder / file).stat() for file in files]
        return sha256(repr([files, [(stat.st_mtime_ns, stat.st_size) for stat in stats]]))


def list_files(folder: Path, config: Config, notes: list[str] | None = None) -> list[CorpusFile]:
    """The files that count, in stable order, none of them opened. Adds to `notes` what is not."""
    if not folder.is_dir():
        advice = "Name a folder of .hldp or .md files, or make one with `init`."
        raise InputError(f"{folder} is not a folder. {advice}")
    names, samples, parents = _scan(folder, config)
    tree, exclusions = FolderTree(names), Exclusions(folder, config)
    excluded = [_glob(pattern) for pattern in config.corpus.exclude]
    weights = [(_glob(pattern), weight) for pattern, weight in config.corpus.weights.items()]
    pages = [name for name in names if split_suffix(name)[1] != ".csv"]
    own = [name for name in pages if not name.startswith(samples)]
    synced = {name_and_id(name)[1] for name in own if _rank(name) == 0}
    left_out: Counter[str] = Counter()
    chosen: dict[str, CorpusFile] = {}
    for name in own or pages:
        id, ancestors = name_and_id(name)[1], tree.ancestors(name)
        above = [*(a.id for a in ancestors if a.id), *climb(parents, id)]
        if any(glob.match(name) for glob in excluded):
            left_out["matched by corpus.exclude"] += 1
        elif id and id in synced and _rank(name):
            left_out["a copy of a synced page"] += 1
        elif reason := exclusions.reason(id, name, above if _rank(name) else None):
            left_out[reason] += 1
        else:
            weight = next((w for glob, w in reversed(weights) if glob.match(name)), 1.0)
            found = CorpusFile(folder, name, id or name, weight, ancestors)
            if other := chosen.get(found.identity):
                left_out["an older copy of another file"] += 1
                found = max(other, found, key=lambda copy: copy.path.lstat().st_mtime_ns)
            chosen[found.identity] = found
    if notes is not None:
        if own and len(own) < len(pages):
            notes.append("The bundled sample is left out, as the folder holds pages of your own.")
        notes += [f"Left out {n} file{'s' * (n > 1)}: {why}." for why, n in left_out.items()]
        globs = [*config.corpus.exclude, *config.corpus.weights]
        idle = [pattern for pattern in globs if not any(map(_glob(pattern).match, pages))]
        notes += [f"The glob {pattern!r} in the config matches no file." for pattern in idle]
    return sorted(chosen.values(), key=lambda found: found.file)


def live_identities(folder: Path, config: Config) -> set[str]:
    """Of the pages that a run would train on."""
    return {file.identity for file in list_files(folder, config) if file.weight > 0}


def all_copies(folder: Path, config: Config) -> dict[str, list[Path]]:
    """Every file of each identity, whether or not it counts."""
    copies: dict[str, list[Path]] = {}
    for name in _scan(folder, config)[0] if folder.is_dir() else ():
        if split_suffix(name)[1] != ".csv":
            copies.setdefault(name_and_id(name)[1] or name, []).append(folder / name)
    return copies


class Exclusions:
    """Exclusion and deletion by identity. The configured corpus's hold in any folder."""

    def __init__(self, folder: Path, config: Config) -> None:
        folder, home = folder.resolve(), config.corpus.dir.resolve()
        self.subtrees = parse_ids(config.notion.exclude, "notion.exclude")
        self.pages, self.prefix = excluded_pages(folder) | excluded_pages(home), ""
        if folder != home and folder.is_relative_to(home):
            self.prefix = folder.relative_to(home).as_posix() + "/"
        self.parents, self.gone = lineage(folder if (folder / MIRROR).is_dir() else home)

    def reason(self, id: str | None, file: str, above: list[str] | None) -> str | None:
        """Why a page is left out. `above` holds its ancestors' ids, or None if it is synced."""
        if self.pages and sha256(id or self.prefix + file) in self.pages:
            return "forgotten"
        if not (self.subtrees or self.gone):
            return None
        line = {*filter(None, [id]), *(above or ())}
        if not self.subtrees.isdisjoint(
            [*line, *(a for i in line for a in climb(self.parents, i))]
        ):
            return "under notion.exclude"
        if above is not None and not self.gone.isdisjoint(line):
            return "deleted in Notion"
        return None


def climb(parents: Mapping[str, str], id: str | None) -> Iterator[str]:
    """The ids above one, nearest first. Moves seen at different times can form a ring."""
    seen = {id}
    while id and (id := parents.get(id)) and id not in seen:
        seen.add(id)
        yield id


def _scan(folder: Path, config: Config) -> tuple[list[str], tuple[str, ...], dict[str, str]]:
    """The pages and tables, the sample's folders, and the parents of imported pages."""
    names, samples, parents = [], [], {}
    for prefix, files in walk(folder, skip=[config.training.output_dir]):
        for file in files:
            if file == SAMPLE_MARKER and prefix:
                samples.append(prefix)
            elif file == IMPORT_RECORD:
                record = read_record(folder / prefix / file, IMPORT_VERSION, "parents")
                parents.update(record["parents"])
            elif split_suffix(file)[1] in (HLDP, *MARKDOWN, ".csv") and not is_litter(file):
                names.append(prefix + file)
    return names, tuple(samples), parents


def _rank(file: str) -> int:
    return 0 if file.startswith(f"{MIRROR}/") and file.endswith(HLDP) else 1


def _glob(pattern: str) -> re.Pattern[str]:
    """`*` crosses folders, a match on a folder covers it, and a bare name matches at any depth."""
    pattern = pattern.replace("\\", "/").removeprefix("./").rstrip("/")
    bare = pattern.lstrip("/").removeprefix("**/")
    forms = {bare, bare.replace("/**/", "/"), bare.replace("[", "[[]")}
    if "/" not in pattern or pattern.startswith("**/"):
        forms |= {f"*/{form}" for form in forms}
    return re.compile("|".join(translate(form + end) for form in forms for end in ("", "/*")), re.I)
