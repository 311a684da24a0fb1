"""Which files of a corpus count: one for each page, less all that is excluded."""

import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path

from agent.config import Config
from agent.corpus.exclusions import Exclusions, climb, read_record
from agent.corpus.globs import Entry, apply_exclusions, matches
from agent.corpus.identity import corpus_names
from agent.corpus.sync_index import MIRROR
from agent.errors import AgentError, InputError
from agent.hashing import sha256
from agent.sources.files import HLDP, MARKDOWN, is_litter, split_suffix, walk
from agent.sources.ids import OWNER_DIGITS, owner_prefix, split_id
from agent.sources.shapes import UNTITLED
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
    forgotten: frozenset[str] = frozenset()
    """Only reading the file shows whether it is a forgotten page under another name."""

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
    scan = _Scan(folder, config)
    globbed = scan.apply_globs(config)
    by_glob: dict[str, str] = {}
    for pattern, (matched, moved) in globbed.items():
        why = f"matched by {pattern!r} in corpus.exclude before a rename (reword it to let go)"
        by_glob |= dict.fromkeys(moved, why) | dict.fromkeys(matched, "matched by corpus.exclude")
    owners = {(e.synced, owner_prefix(e.id or e.name)) for e in scan.entries if e.file in by_glob}
    weights = list(reversed(config.corpus.weights.items()))
    own = [entry for entry in scan.entries if not entry.file.startswith(scan.samples)]
    synced = {entry.id for entry in own if entry.synced}
    left_out: Counter[str] = Counter()
    chosen: dict[str, CorpusFile] = {}
    for entry in own or scan.entries:
        above = None if entry.synced else list(entry.above)
        if entry.file in by_glob:
            left_out[by_glob[entry.file]] += 1
        elif owners and entry.id and (entry.synced, entry.id[:OWNER_DIGITS]) in owners:
            left_out["attached to a page that corpus.exclude matches"] += 1
        elif entry.id and entry.id in synced and not entry.synced:
            left_out["a copy of a synced page"] += 1
        elif reason := scan.exclusions.reason(entry.id, entry.name, above):
            left_out[reason] += 1
        else:
            found = scan.file(entry, next((w for g, w in weights if matches(g, entry)), 1.0))
            if other := chosen.get(found.identity):
                left_out["an older copy of another file"] += 1
                found = max(other, found, key=lambda copy: copy.path.lstat().st_mtime_ns)
            chosen[found.identity] = found
    if notes is not None:
        if own and len(own) < len(scan.entries):
            notes.append("The bundled sample is left out, as the folder holds pages of your own.")
        notes += [f"Left out {n} file{'s' * (n > 1)}: {why}." for why, n in left_out.items()]
        idle = [pattern for pattern, files in globbed.items() if not any(files)]
        idle += [g for g, _ in weights if not any(matches(g, entry) for entry in scan.entries)]
        if not scan.prefix:  # A glob may be meant for another part of the corpus.
            notes += [f"The glob {pattern!r} in the config matches no file." for pattern in idle]
    return sorted(chosen.values(), key=lambda found: found.file)


def live_identities(folder: Path, config: Config) -> set[str]:
    """Of the pages that a run would train on."""
    return {file.identity for file in list_files(folder, config) if file.weight > 0}


def all_files(folder: Path, config: Config) -> list[CorpusFile]:
    """Every page's file, whether or not it counts."""
    if not folder.is_dir():
        return []
    scan = _Scan(folder, config)
    return [replace(scan.file(entry, 1), forgotten=frozenset()) for entry in scan.entries]


def remember_exclusions(config: Config) -> list[str]:
    """Record what corpus.exclude matches, before files are renamed. Gives the idle globs."""
    if not (config.corpus.exclude and config.corpus.dir.is_dir()):
        return []
    globbed = _Scan(config.corpus.dir, config).apply_globs(config)
    return [pattern for pattern, files in globbed.items() if not any(files)]


def unmatched_exclusions(config: Config) -> list[str]:
    """The globs of corpus.exclude that leave out no file, as of a minute ago at most."""
    recent = _recent(config.corpus.model_dump_json(), int(time.monotonic() / 60))
    if not recent:
        try:
            recent.append(remember_exclusions(config))
        except (AgentError, OSError):  # The next run names the cause.
            recent.append([])
    return recent[0]


@lru_cache(maxsize=1)
def _recent(*key: object) -> list[list[str]]:
    """A slot for one result, which empties when the key changes."""
    return []


class _Scan:
    """A folder's pages, and where each stands in the configured corpus."""

    def __init__(self, folder: Path, config: Config) -> None:
        self.folder, self.exclusions = folder, Exclusions(folder, config)
        self._name = corpus_names(folder, config.corpus.dir)
        self.prefix = self._name("")
        outer = [config.corpus.dir / each for each in Path(self.prefix).parents[:-1]]
        files, self.samples, records = _walk(folder, config)
        self._parents = _import_parents([*records, *(each / IMPORT_RECORD for each in outer)])
        self._outer_ids = [id for part in self.prefix.split("/") if (id := split_id(part)[1])]
        self._tree = FolderTree(files)
        self._is_forgotten = cache(self.exclusions.is_forgotten)
        self._mirrored_line = cache(lambda id: (id, *climb(self.exclusions.parents, id)))
        self.entries = [self._entry(file) for file in files if split_suffix(file)[1] != ".csv"]

    def _entry(self, file: str) -> Entry:
        name, id = self._name(file), name_and_id(file)[1]
        if file.endswith(HLDP) and MIRROR in (name.partition("/")[0], file.partition("/")[0]):
            parent = self.exclusions.parents.get(id or "")
            return Entry(file, name, id, self._mirrored_line(parent) if parent else (), True)
        folders = [ancestor.id for ancestor in reversed(self._tree.ancestors(file)) if ancestor.id]
        return Entry(file, name, id, [*climb(self._parents, id), *folders, *self._outer_ids], False)

    def apply_globs(self, config: Config) -> dict[str, tuple[set[str], set[str]]]:
        home = config.corpus.dir if config.corpus.dir.is_dir() else self.folder
        return apply_exclusions(self.folder, home, config.corpus.exclude, self.entries)

    def file(self, entry: Entry, weight: float) -> CorpusFile:
        ancestors, forgotten = self._tree.ancestors(entry.file), self.exclusions.forgotten
        if forgotten and ancestors:
            ancestors = tuple(self._shown(ancestor, entry.name) for ancestor in ancestors)
        return CorpusFile(
            self.folder, entry.file, entry.id or entry.file, weight, ancestors, forgotten
        )

    def _shown(self, ancestor: Ancestor, below: str) -> Ancestor:
        """A forgotten page gives its title to no path."""
        start, found, _ = f"/{below}".partition(f"/{ancestor.name}/")
        identity = ancestor.id or f"{start}{found}"[1:-1] + ".md"
        if self._is_forgotten(identity):
            return replace(ancestor, name=UNTITLED, file=None)
        return ancestor


def _walk(folder: Path, config: Config) -> tuple[list[str], tuple[str, ...], list[Path]]:
    """The pages and tables, the sample's folders, and the records of imports."""
    names, samples, records = [], [], []
    for prefix, files in walk(folder, skip=[config.training.output_dir]):
        for file in files:
            if file == SAMPLE_MARKER and prefix:
                samples.append(prefix)
            elif file == IMPORT_RECORD:
                records.append(folder / prefix / file)
            elif split_suffix(file)[1] in (HLDP, *MARKDOWN, ".csv") and not is_litter(file):
                names.append(prefix + file)
    return names, tuple(samples), records


def _import_parents(records: Iterable[Path]) -> dict[str, str]:
    parents: dict[str, str] = {}
    for record in filter(Path.exists, records):
        parents.update(read_record(record, IMPORT_VERSION, "parents")["parents"])
    return parents
