"""What to quote once the section that answers is known."""

from collections.abc import Sequence
from dataclasses import replace

from agent.answer import expected
from agent.answer.intents import Request
from agent.search.index import IndexedSection, SearchIndex
from agent.search.keywords import stems
from agent.search.sections import LIST_SIZE, is_outline, size


def to_quote(best: IndexedSection, request: Request, index: SearchIndex) -> IndexedSection:
    if request.is_summary:
        return _opening(best, request.subject, index.page_sections(best.identity))
    if expected.gives_list(request.own, best.text):
        return _whole_list(best, request.own, index.page_sections(best.identity))
    return best


def _opening(best: IndexedSection, subject: str, page: Sequence[IndexedSection]) -> IndexedSection:
    """The start of the page, or of the heading if that names the subject."""
    named = set(stems(subject)) & set(stems(best.heading)) - set(stems(best.title))
    sections = [each for each in page if not named or each.heading == best.heading]
    sections = [each for each in sections if not is_outline(each.text)] or [best]
    lines: list[str] = []
    for section in sections:
        new = [line for line in section.text.split("\n") if line not in lines]
        if lines and size("\n".join(lines + new)) > LIST_SIZE:
            break
        lines += new
    return replace(sections[0], text="\n".join(lines))


def _whole_list(
    part: IndexedSection, question: str, page: Sequence[IndexedSection]
) -> IndexedSection:
    """A part of a long list would pass for all of it, if the question singles out no item."""
    item = part.text.rpartition("\n")[2].partition(":")[0][:12]
    for outline in page:
        if outline.heading == part.heading and is_outline(outline.text) and item in outline.text:
            lead = outline.text.partition("\n")[0]
            named = stems(f"{part.title} {part.heading} {lead} {expected.FRAMING}")
            return outline if set(stems(question)) <= set(named) else part
    return part
