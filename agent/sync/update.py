"""Brings one page's file up to date, with as few requests as will do."""

from collections import Counter
from dataclasses import dataclass, replace
from enum import Enum
from typing import NamedTuple

from agent.config import HldpConfig
from agent.corpus.naming import page_file
from agent.corpus.sync_index import PageReport, Record
from agent.hashing import sha256
from agent.hldp import Block, Page, interpret, page_path, parse
from agent.redact.labelled import MASK
from agent.redact.pages import describe, redact, redact_text
from agent.sources.notion.api import RequestFailed
from agent.sources.notion.blocks import convert_blocks
from agent.sources.notion.content import complete_properties, fetch_content
from agent.sources.notion.values import Json, Names, is_cut_short, is_verified, properties
from agent.sync.attachments import Attachments
from agent.sync.discovery import Discovery
from agent.sync.items import Ancestry, Item, is_settled, page_title
from agent.sync.mirror import Mirror
from agent.sync.references import References, with_properties
from agent.sync.schemas import shown_properties


class Need(Enum):
    NOTHING = 0
    HEAD = 1
    """Its path or properties changed, which the listing shows: no request is needed."""
    READ = 2


class Head(NamedTuple):
    """All of a page that a listing shows."""

    titles: list[str]
    properties: list[tuple[str, str]]
    verified: bool
    problems: list[str]
    mentioned: list[str]

    def digest(self) -> str:
        return sha256(repr(self))[:24]

    def page(self, blocks: list[Block], rules: HldpConfig) -> Page:
        page = Page(page_path(self.titles), self.titles[-1], blocks, self.properties)
        return interpret(page, rules, self.verified)


@dataclass(slots=True)
class Updater:
    discovery: Discovery
    mirror: Mirror
    attachments: Attachments
    rules: HldpConfig
    turn: int

    async def need(self, id: str, ancestry: Ancestry) -> Need:
        record, item = self.mirror.records.get(id), ancestry.line[0][1]
        if not record:
            return Need.READ
        edited = not record.stamp or record.stamp != item.stamp
        changed, leaks = await self._references(insist=False).changes(record.depends, edited)
        if leaks:  # Not even a failed read may keep this copy.
            self.mirror.withdraw(record)
        if changed or edited or not (self.mirror.text(record) and self.attachments.are_intact(id)):
            return Need.READ
        if (await self._listed_head(ancestry)).digest() == record.head:
            return Need.NOTHING
        return Need.READ if record.lead < 0 or self.mirror.attachments(id) else Need.HEAD

    async def new_head(self, id: str, ancestry: Ancestry) -> bool | None:
        """Returns whether the file changed, or None if the page has to be read after all."""
        record, head = self.mirror.records[id], await self._listed_head(ancestry)
        old = self.mirror.text(record)
        if old is None or any(map(is_cut_short, ancestry.line[0][1].properties().values())):
            return None
        page = head.page([], self.rules)
        lead = len(page.blocks)
        page.blocks = [*page.blocks, *parse(old).blocks[record.lead :]]
        page, text, found = redact(page)
        if found or head.problems:  # Only a read gives the page's whole report.
            return None
        file = page_file(head.titles[:-1], page.title, id)
        record = replace(record, file=file, digest=sha256(text), head=head.digest(), lead=lead)
        record.depends = with_properties(record.depends, head.mentioned)
        return self.mirror.store(record, text)

    async def read(self, id: str, ancestry: Ancestry) -> tuple[bool, PageReport]:
        """Returns whether the file changed. A failure leaves the last good copy."""
        api, item = self.discovery.workspace.api, ancestry.line[0][1]
        read_at, references = api.now, self._references(insist=True)
        try:
            content = await fetch_content(api, id, references.may_copy)
        except RequestFailed as failure:
            if not (item.kind == "database" and failure.refused):
                raise
            kept = ("the wiki's own text, which Notion refuses; its last copy stays",)
            return False, PageReport(
                id, shown_path(ancestry), "", kept * (id in self.mirror.records)
            )
        if item.kind == "database" and not (content.blocks or id in self.mirror.records):
            return False, PageReport(id, "")
        if content.failure and id in self.mirror.records:
            raise content.failure
        self.discovery.take_children(content.blocks)

        def convert(names: Names) -> tuple[list[Block], list[str]]:
            problems: list[str] = []
            return convert_blocks(content.blocks, names, self.rules, problems), problems

        blocks, problems = await references.resolve(convert)
        problems += content.problems + references.problems + references.unreadable_databases()
        props = item.properties()
        head = whole = await self._listed_head(ancestry, insist=True)
        problems += head.problems
        if any(map(is_cut_short, props.values())):
            await complete_properties(api, id, props, problems)
            whole = await self._head(
                [*head.titles[:-1], page_title(props)], item, props, references
            )
        attached = await self.attachments.update(id, whole.titles, content.blocks, props)

        bare = whole.page([], self.rules)
        page, text, found = redact(tagged := whole.page(blocks, self.rules))
        found += Counter(password=page.title == MASK == item.title)
        settled = is_settled(item.stamp, read_at) and attached.complete and not references.unsettled
        record = Record(
            id=id,
            file=page_file(whole.titles[:-1], page.title, id),
            digest=sha256(text),
            stamp=item.stamp if settled and not content.failure else "",
            head=head.digest(),
            depends=with_properties(references.dump(), head.mentioned),
            lead=len(bare.blocks) if tagged.path == bare.path and not (found or problems) else -1,
            read_at=read_at,
            turn=self.turn,
        )
        error, lost = str(content.failure or ""), tuple(sorted(problems + attached.problems))
        report = PageReport(
            id, shown_path(ancestry), error, lost, describe(found + attached.redactions)
        )
        return self.mirror.store(record, text) or attached.changed, report

    def _references(self, insist: bool) -> References:
        return References(self.discovery.workspace, insist)

    async def _listed_head(self, ancestry: Ancestry, insist: bool = False) -> Head:
        item = ancestry.line[0][1]
        return await self._head(
            ancestry.titles(), item, item.properties(), self._references(insist)
        )

    async def _head(
        self, titles: list[str], item: Item, props: Json, references: References
    ) -> Head:
        shown = await shown_properties(self.discovery.workspace, item, props)

        def convert(names: Names) -> Head:
            problems: list[str] = []
            return Head(
                titles, properties(shown, names, problems), is_verified(props), problems, []
            )

        return (await references.resolve(convert))._replace(mentioned=references.pages())


def shown_path(ancestry: Ancestry) -> str:
    return " / ".join(map(redact_text, ancestry.titles()))
