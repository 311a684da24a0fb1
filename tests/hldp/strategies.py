from hypothesis import strategies as st

from agent.hldp import TOKENS, Block, Page, Tag
from tests.tiny import CONTROL_TOKENS, TOOL_TOKEN

AWKWARD = [
    *TOKENS,
    *CONTROL_TOKENS,
    TOOL_TOKEN,
    "\\",
    "\\\\",
    "\n",
    "\n\n",
    "\r",
    ": ",
    ":",
    "[",
    "]",
]
texts = st.lists(st.sampled_from(AWKWARD) | st.text(max_size=5), max_size=6).map("".join)
tags = st.none() | st.sampled_from(Tag)
blocks = st.recursive(
    st.builds(Block, tags, texts),
    lambda inner: st.builds(Block, tags, texts, st.lists(inner, max_size=3)),
    max_leaves=5,
)
pages = st.builds(
    Page,
    path=texts,
    title=texts,
    blocks=st.lists(blocks, max_size=4),
    properties=st.lists(st.tuples(texts, texts), max_size=2),
    persona=texts,
    high_quality=st.booleans(),
)
