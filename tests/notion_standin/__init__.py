"""A stand-in for the Notion API, served over real HTTP on loopback.

    with StandIn() as notion:
        home = notion.add_page("Home", "A paragraph.", block("quote", "A quote."))
        notion.add_page("Child", parent=home)
        notion.edit(home, "New text.")
        notion.trash(home)
        notion.fail("500", path=home, times=2)

Point `notion.base_url` at `.url`, and NOTION_TOKEN at `.token`; `.config` is the whole section.
"""

from tests.notion_standin.objects import block, mention, prop, table, text
from tests.notion_standin.server import FAULTS, StandIn

__all__ = ["FAULTS", "StandIn", "block", "mention", "prop", "table", "text"]
