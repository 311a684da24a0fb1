"""The HLDP format: tags, pages, writer, parser and the meaning tags."""

from agent.hldp.meaning import interpret, toggle
from agent.hldp.page import Block, Page, one_line, page_path, pipe_cells, pipe_row
from agent.hldp.parser import parse
from agent.hldp.tags import HEADINGS, TOKENS, Tag, escape, scan
from agent.hldp.writer import write

__all__ = [
    "HEADINGS",
    "TOKENS",
    "Block",
    "Page",
    "Tag",
    "escape",
    "interpret",
    "one_line",
    "page_path",
    "parse",
    "pipe_cells",
    "pipe_row",
    "scan",
    "toggle",
    "write",
]
