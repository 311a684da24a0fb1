import pytest

from docs.generate import PAGES
from tests.conftest import ROOT


@pytest.mark.parametrize("name", PAGES)
def test_the_generated_references_are_up_to_date(name):
    assert (ROOT / "docs" / name).read_text("utf-8") == PAGES[name](), "run docs/generate.py"
