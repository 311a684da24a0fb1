"""Small PDF and Word files, written out in full."""

import io
from zipfile import ZIP_DEFLATED, ZipFile

_W = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
_OPEN_XML = "http://schemas.openxmlformats.org"


def zipped(files):
    buffer = io.BytesIO()
    with ZipFile(buffer, "w", ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def pdf(*lines):
    shown = "".join(f"({line}) Tj T* " for line in lines)
    content = f"BT /F 10 Tf 12 TL 40 700 Td {shown}ET"
    font = "<< /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >>"
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        f"<< /Type /Page /Parent 2 0 R /Contents 4 0 R /Resources << /Font {font} >> >>",
        f"<< /Length {len(content)} >>\nstream\n{content}\nendstream",
    ]
    text, table = "%PDF-1.4\n", "xref\n0 5\n0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        table += f"{len(text):010} 00000 n \n"
        text += f"{number} 0 obj\n{body}\nendobj\n"
    return (
        f"{text}{table}trailer\n<< /Size 5 /Root 1 0 R >>\nstartxref\n{len(text)}\n%%EOF".encode()
    )


def run(text, style=""):
    return f'<w:r><w:rPr>{style}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def paragraph(*runs, style=""):
    inner = "".join(each if each.startswith("<") else run(each) for each in runs)
    return f"<w:p><w:pPr>{style}</w:pPr>{inner}</w:p>"


def grid(*rows):
    cells = ("".join(f"<w:tc>{paragraph(cell)}</w:tc>" for cell in row) for row in rows)
    return f"<w:tbl>{''.join(f'<w:tr>{row}</w:tr>' for row in cells)}</w:tbl>"


def docx(*blocks):
    def relation(kind, target):
        kind = f"{_OPEN_XML}/officeDocument/2006/relationships/{kind}"
        entry = f'<Relationship Id="r1" Type="{kind}" Target="{target}"/>'
        return (
            f'<Relationships xmlns="{_OPEN_XML}/package/2006/relationships">{entry}</Relationships>'
        )

    body = f"<w:body>{''.join(blocks)}</w:body>"
    level = '<w:lvl w:ilvl="0"><w:start w:val="1"/><w:numFmt w:val="decimal"/></w:lvl>'
    numbering = f'<w:abstractNum w:abstractNumId="0">{level}</w:abstractNum>'
    numbering += '<w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>'
    return zipped(
        {
            "_rels/.rels": relation("officeDocument", "word/document.xml"),
            "word/_rels/document.xml.rels": relation("numbering", "numbering.xml"),
            "word/numbering.xml": f"<w:numbering {_W}>{numbering}</w:numbering>",
            "word/document.xml": f"<w:document {_W}>{body}</w:document>",
        }
    )
