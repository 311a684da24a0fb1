"""Keeps the text of a page's attached files as its children in the mirror."""

import json
from collections import Counter
from dataclasses import dataclass, field

from agent.config import HldpConfig
from agent.corpus.naming import page_file
from agent.corpus.sync_index import ATTACHED, Record
from agent.errors import InputError
from agent.hashing import sha256
from agent.hldp import page_path, parse
from agent.redact.pages import redact, redact_text
from agent.sources.documents import check_document, document_page
from agent.sources.ids import attachment_id
from agent.sources.notion.api import RequestFailed
from agent.sources.notion.hosted import Downloads, HostedFile, in_blocks, in_properties
from agent.sources.notion.values import Json
from agent.sync.mirror import Mirror
from agent.sync.workspace import Workspace


@dataclass(slots=True)
class Attached:
    changed: bool = False
    complete: bool = True
    """False if a download failed, so that the next sync has to try again."""
    problems: list[str] = field(default_factory=list)
    redactions: Counter[str] = field(default_factory=Counter)


@dataclass(slots=True)
class Attachments:
    workspace: Workspace
    mirror: Mirror
    downloads: Downloads
    rules: HldpConfig
    rules_digest: str

    def are_intact(self, page: str) -> bool:
        records = self.mirror.attachments(page).values()
        return all(not record.digest or self.mirror.text(record) for record in records)

    async def update(
        self, page: str, titles: list[str], blocks: list[Json], props: Json
    ) -> Attached:
        result, unwanted = Attached(), self.mirror.attachments(page)
        listed = {file.key: file for file in in_properties(props)}
        for file in [*in_blocks(blocks), *listed.values()]:
            id = attachment_id(page, file.key)
            if self.workspace.is_forgotten(id) or self.workspace.excluded & {id, file.key}:
                continue
            unwanted.pop(id, None)
            try:
                problem = await self._update(id, page, titles, file, file.key in listed, result)
            except RequestFailed as failure:
                result.complete, problem = False, f"{failure}. The next sync tries again."
            if problem:
                result.problems.append(f"attachment {redact_text(file.name)}: {problem}")
        for id in unwanted:
            self.mirror.remove(id)
        result.changed |= bool(unwanted)
        return result

    async def _update(
        self,
        id: str,
        page: str,
        titles: list[str],
        file: HostedFile,
        listed: bool,
        result: Attached,
    ) -> str:
        """Returns why the file cannot be read, if it cannot."""
        version = sha256(f"{self.rules_digest} {file.name} {file.version}")[:24]
        old, text, problem, found = self.mirror.find(id), "", "", Counter[str]()
        stored = self.mirror.text(old) if old else None
        if old and old.head == version and (stored or not old.digest):
            problem, counts = json.loads(old.depends)
            found.update(counts)
            if stored:  # Its page may have moved.
                document = parse(stored)
                document.path = page_path([*titles, document.title])
                text = redact(document)[1]
        else:
            url = await self._fresh(page, file) if listed else file.url
            try:
                check_document(file.name)
                data = await self.downloads.get(url)
                _, text, found = redact(document_page(file.name, data, titles, self.rules))
            except InputError as error:
                problem = str(error)
        name, outcome = page_file(titles, file.name, id), json.dumps([problem, found])
        record = Record(id, name, text and sha256(text), "", version, outcome, ATTACHED, 0, 0)
        result.changed |= self.mirror.attach(page, record, text)
        result.redactions += found
        return problem

    async def _fresh(self, page: str, file: HostedFile) -> str:
        """An address expires in an hour, and the listing that gave it may be older."""
        props = (await self.workspace.api.request("GET", f"pages/{page}")).get("properties") or {}
        return next((new.url for new in in_properties(props) if new.key == file.key), file.url)
