"""From a Word file to blocks."""

import html
import io
import re
import warnings
from collections.abc import Iterator
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

from agent.errors import InputError
from agent.hldp import HEADINGS, Block, Tag
from agent.sources.shapes import STRUCK, link, table, without_struck

MAX_XML_BYTES = 64 * 2**20
DAMAGED = "damaged, or locked with a password. Attach a copy that opens."
_RELATIONS = b' xmlns:r="http://schemas.openxmlformats.org/officeDocument/2006/relationships"'
_LINK = re.compile(r'<a href="([^"]*)">(.*?)</a>', re.S)
_PICTURE = re.compile(r"----Image alt text---->[^<]*+<|----\w+/[^\s/]{1,200}?----")
_TAG = re.compile(r"<[^<>]*>")
_STRUCK = re.compile(r"<s>.*?</s>", re.S)
_NOT_STRUCK = re.compile(rb'<w:d?strike w:val="(?:0|false|off)" ?/>')
_ORDINAL = re.compile(r"\^(?=(?:<\w+>)*(?:st|nd|rd|th|----\w+----)<)")
_NOTE = re.compile(r"----(?:foot|end)note(\d+)----")
_BULLET = re.compile(r"\t*(?:--|(\w+)\))\t")


def word_blocks(data: bytes) -> list[Block]:
    from docx2python import docx2python

    try:
        with (
            warnings.catch_warnings(action="ignore"),
            docx2python(_xml_parts(data), html=True) as word,
        ):
            groups = [*word.body_pars, *word.footnotes_pars, *word.endnotes_pars]
            return [block for group in groups for block in _blocks(group)]
    except InputError:
        raise
    except Exception:  # The zip, XML and Word layers each raise their own kinds.
        raise InputError(DAMAGED) from None


def _xml_parts(data: bytes) -> io.BytesIO:
    """The file less its pictures, in the form that docx2python reads rightly.

    It needs a namespace that is optional, and takes "not struck out", which Google Docs says
    of all text, for struck out.
    """
    source, copy = ZipFile(io.BytesIO(data)), io.BytesIO()
    parts = [part for part in source.infolist() if part.filename.endswith((".xml", ".rels"))]
    if sum(part.file_size for part in parts) > MAX_XML_BYTES:
        raise InputError(f"its text unpacks to over {MAX_XML_BYTES >> 20} MB. Split it.")
    with ZipFile(copy, "w") as archive:
        for part in parts:
            if part.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
                raise InputError(DAMAGED)
            with source.open(part) as entry:
                xml = entry.read(part.file_size)
            if b"xmlns:r=" not in xml:
                xml = xml.replace(b" xmlns:w=", _RELATIONS + b" xmlns:w=", 1)
            xml = _NOT_STRUCK.sub(b"", xml).replace(b"<w:dstrike", b"<w:strike")
            archive.writestr(part.filename, xml.replace(b"</w:dstrike", b"</w:strike"))
    return copy


def _blocks(rows: list[list[list[Any]]]) -> Iterator[Block]:
    """docx2python gives a table, and also a run of paragraphs, as rows of cells."""
    paragraphs = [paragraph for row in rows for cell in row for paragraph in cell]
    if paragraphs and all(paragraph.lineage[1] == "tbl" for paragraph in paragraphs):
        yield table([[" ".join(map(_text, cell)) for cell in row] for row in rows], True)
        return
    count = 0  # Of items that only their style numbers.
    for paragraph in paragraphs:
        text = _text(paragraph)
        count = count + 1 if paragraph.style == "ListNumber" else 0
        bullet = _BULLET.match(text) if paragraph.list_position[0] else None
        if bullet:
            text = text[bullet.end() :]
            text = f"{bullet[1]}. {text}" if bullet[1] and text.strip() else text
        elif count and text.strip():
            text = f"{count}. {text}"
        if level := re.fullmatch(r"Heading([1-9])|Title", paragraph.style):
            yield Block(HEADINGS[min(int(level[1] or 1), 3) - 1], text)
        else:
            is_item = bullet or paragraph.style.startswith(("ListNumber", "ListBullet"))
            yield Block(Tag.LIST_ITEM if is_item else None, text)


def _text(paragraph: Any) -> str:
    text = _PICTURE.sub("", "".join(map(str, paragraph.runs)))
    text = _STRUCK.sub(STRUCK, text).replace("<sup>", "^")  # 10³ must not become 103.
    text = _ORDINAL.sub("", text)
    text = _LINK.sub(lambda found: link(found[2], found[1]), text)
    return without_struck(html.unescape(_TAG.sub("", _NOTE.sub(r"[\1]", text))))
