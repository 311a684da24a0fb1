"""The text of an attached file: PDF, Word, Markdown, CSV or plain text."""

import re
from contextlib import closing
from itertools import pairwise

from agent.config import HldpConfig
from agent.errors import InputError
from agent.hldp import Block, Page, interpret, page_path
from agent.sources.files import MARKDOWN, check_size, split_front_matter, split_suffix
from agent.sources.markup import markdown_blocks
from agent.sources.shapes import table, writable
from agent.sources.tables import table_rows
from agent.sources.word import DAMAGED, word_blocks
from agent.storage import decode
from agent.words import HAN, KANA

MAX_PDF_PAGES = 2000
MAX_CHARACTERS = 5_000_000
_TEXT = (".txt", ".text", ".rst", ".adoc", ".org", ".log")
_READABLE = (".pdf", ".docx", ".csv", ".tsv", *MARKDOWN, *_TEXT)
_MEDIA = re.compile(
    r"\.(?:a?png|jpe?g|jfif|gif|webp|svg|hei[cf]|avif|bmp|tiff?|ico"
    r"|mp[34]|m4[av]|wav|og[gav]|opus|flac|aac|mov|webm|mkv|avi|wm[av]|mpe?g)"
)
_OPENS_A_LINE = re.compile(r"[-•●▪◦*–] |\d{1,3}[.)] |[^\s:]{1,30}(?: [^\s:]{1,30})?: ")
_UNSPACED = re.compile(f"[{HAN}{KANA}，。、]")


def is_document(name: str) -> bool:
    """Whether a reader would expect its text. Pictures, sound and video have none."""
    return not _MEDIA.fullmatch(split_suffix(name)[1])


def is_readable(name: str) -> bool:
    return split_suffix(name)[1] in _READABLE


def check_document(name: str, size: int = 0) -> None:
    if not is_readable(name):
        raise InputError("only PDF, .docx, Markdown, CSV and text files are read. Attach a PDF.")
    check_size(size)


def document_page(name: str, data: bytes, above: list[str], rules: HldpConfig) -> Page:
    """`above` holds the titles down to its page. An InputError says why it cannot be read."""
    check_document(name, len(data))
    suffix = split_suffix(name)[1]
    if suffix == ".pdf":
        blocks = _pdf(data)
    elif suffix == ".docx":
        blocks = word_blocks(data)
    else:
        _check_length(len(text := decode(data)))
        if suffix in MARKDOWN:
            blocks = markdown_blocks(split_front_matter(text)[1], rules)
        elif suffix in _TEXT:
            blocks = [Block(None, _unwrapped(part, 60)) for part in re.split(r"\n\s*\n", text)]
        else:
            blocks = [table(table_rows(text), header=True)]
    _check_length(sum(len(block.text) for block in blocks))
    page = Page(page_path([*above, name]), name, blocks)
    if not page.blocks:
        raise InputError("it holds no text. If it is a scan, run text recognition on it.")
    path, page = page.path, interpret(page, rules)
    page.path = path  # A file cannot move itself away from its page with an HLDP:// line.
    return page


def _check_length(characters: int) -> None:
    if characters > MAX_CHARACTERS:
        raise InputError(f"over the limit of {MAX_CHARACTERS:,} characters. Split it.")


def _pdf(data: bytes) -> list[Block]:
    import pypdfium2

    blocks, length = [], 0
    try:
        with closing(pypdfium2.PdfDocument(data)) as pdf:
            if len(pdf) > MAX_PDF_PAGES:
                raise InputError(f"over the limit of {MAX_PDF_PAGES:,} pages. Split it.")
            for page in pdf:
                with closing(page), closing(page.get_textpage()) as characters:
                    # PDFium joins a word that a hyphen broke, and marks the place.
                    text = writable(characters.get_text_range().replace("\ufffe", ""))
                _check_length(length := length + len(text))
                blocks.append(Block(None, _unwrapped(text, 30)))
    except pypdfium2.PdfiumError:
        raise InputError(DAMAGED) from None
    return blocks


def _unwrapped(text: str, narrowest: int) -> str:
    """Join the lines that only the page's width broke, since a line break ends a sentence."""
    lines = [line.strip() for line in text.splitlines()]
    full = max(narrowest, 0.7 * max(map(len, lines), default=0))
    parts = lines[:1]
    for before, line in pairwise(lines):
        goes_on = len(before) >= full or (line[:1].islower() and len(before.split()) > 3)
        if not (line and goes_on) or _OPENS_A_LINE.match(line):
            parts += ["\n", line]
        else:
            parts += ["" if _UNSPACED.match(line) else " ", line]
    return "".join(parts)
