import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent.config import HldpConfig
from agent.errors import InputError
from agent.hldp import parse, write
from agent.sources.ids import parse_id
from agent.sources.markdown import file_page

ID = "0123456789abcdef0123456789abcdef"


def convert(markdown, file=f"Page {ID}.md", **options):
    return file_page(file, markdown, [], HldpConfig(), **options)


def body(markdown, **options):
    return write(convert(markdown, **options)).partition("[CONTENT]\n")[2][: -len("\n[/CONTENT]\n")]


@pytest.mark.parametrize(
    ("markdown", "hldp"),
    [
        ("*a* **b** ***c*** `d**e` (*f*), r**ec**ord", "a b c d**e (f), record"),
        ("The rate is ~~400~~ 550 ~~a day~~.", "The rate is 550."),
        (
            "It is ~~400 ~~550, ~~[old](https://a.example)~~ [~~x~~](https://a.example)",
            "It is 550,",
        ),
        ("~~$400~~ **$550**, ~~4$~~ 5$, **$5**/**$10**", "$550, 5$, $5/$10"),
        ("~~~5 days~~ 6 days or ~~ 7~~ 8, level**2**", "6 days or 8, level2"),
        (
            "- > 5 days\n- # of lids",
            "[LIST_ITEM]> 5 days[/LIST_ITEM]\n[LIST_ITEM]# of lids[/LIST_ITEM]",
        ),
        (
            "01. 2. Mai\n\n## Item #",
            "[LIST_ITEM]01. 2. Mai[/LIST_ITEM]\n[HEADING_2]Item #[/HEADING_2]",
        ),
        ("<aside>\n💡 ❌ Parking\n</aside>", "[CALLOUT]❌ Parking[/CALLOUT]"),
        ("[Share](smb://files/team)", "Share (smb://files/team)"),
        ("| a | b |\n| --- | --- |\n| |x| | c |", "| a | b |\n| --- | --- |\n| \\|x\\| | c |"),
        ("1. ~~Wait.~~\n2. Go.\n- ~~No approval.~~", "[LIST_ITEM]2. Go.[/LIST_ITEM]"),
        (
            "3. a\n\n7. b\n\n2019. c",
            "[LIST_ITEM]3. a[/LIST_ITEM]\n[LIST_ITEM]7. b[/LIST_ITEM]\n2019. c",
        ),
        ("1. a\n1. b", "[LIST_ITEM]1. a[/LIST_ITEM]\n[LIST_ITEM]2. b[/LIST_ITEM]"),
        (
            "[v](https://a.example/watch?v=1&utm_source=x&assignee=ada&token=abc#t)",
            "v (https://a.example/watch?v=1&assignee=ada#t)",
        ),
        ("[Help](https://www.notion.com/help)", "Help (https://www.notion.com/help)"),
        (
            "| a | b |\n| --- | --- |\n| `ps | wc` | c |\n| x|y | c |\n| yes | no | c |",
            "| a | b |\n| --- | --- |\n| ps \\| wc | c |\n| x\\|y | c |\n| yes | no \\| c |",
        ),
        ("**重点：**内容 and **spaced **out", "重点：内容 and spaced out"),
        ("no\xa0break", "no break"),
        ("2**8 and a ** b", "2**8 and a ** b"),
        (f"[Pay (old)](Top%20{ID}/Pay%20(old)%20{ID}.md)", "Pay (old)"),
        (f"[Pay](https://www.notion.so/Pay-{ID}?pvs=21)", "Pay"),
        (f"[Pay](Top%20{ID}/Pay%20(cut%20{ID}.md) now", "Pay now"),
        (f"See https://www.notion.so/team/Hiring-process-{ID}.", "See Hiring process."),
        (
            "[Site](https://a.example/?utm_source=x) <https://b.example>",
            "Site (https://a.example/) https://b.example",
        ),
        ("![Untitled](a/Untitled.png)\n\n![Chart](a/b.png)\n\nChart", "Chart"),
        ("It costs $5 or $10, and $a_b*c*$.", "It costs $5 or $10, and $a_b*c*$."),
        ("a\n\n---\nb: c\n---", "a\n[HEADING_2]b: c[/HEADING_2]"),
        ("> [!NOTE]\n> Mind", "[CALLOUT]Mind[/CALLOUT]"),
        (
            '<aside>\n<img src="i.svg" /> **Mind**\n\n- this\n</aside>',
            "[CALLOUT]Mind\n[LIST_ITEM]this[/LIST_ITEM]\n[/CALLOUT]",
        ),
        (
            "<aside>\n💡\n\n核心认知：慢即是快\n\n</aside>\n\nAfter",
            "[COGNITIVE_JUMP]核心认知：慢即是快[/COGNITIVE_JUMP]\nAfter",
        ),
        (
            "- a\n    <aside>\n    open\n- b",
            "[LIST_ITEM]a[/LIST_ITEM]\n[CALLOUT]open[/CALLOUT]\n[LIST_ITEM]b[/LIST_ITEM]",
        ),
        (
            "<details><summary>Reasoning</summary>\n\nSo.\n\n</details>",
            "[THINKING]Reasoning\n\nSo.[/THINKING]",
        ),
        (
            "| a | b |\n| --- | --- |\n| one\ntwo | 3 |\n| 4 | 5 |",
            "| a | b |\n| --- | --- |\n| one two | 3 |\n| 4 | 5 |",
        ),
        ("Text\n\n    A child, *indented*\n", "Text\n\nA child, indented"),
        ("- [ ]  \n- [ ]  Do\n- [ ]", "[LIST_ITEM][ ] Do[/LIST_ITEM]"),
        ("x[^1]\n\n[^1]: Note", "x[1]\n\n[1] Note"),
        ("[/CONTENT] stays", "\\[/CONTENT] stays"),
    ],
)
def test_markdown_becomes_hldp(markdown, hldp):
    assert body(markdown) == hldp


@pytest.mark.parametrize(
    ("markdown", "hldp"),
    [
        (r"_a_ __b__ &amp; \# \*c\* C:\\Users", r"a b & # *c* C:\Users"),
        (
            "List<String>, <b>bold</b><br>next<!-- note -->\n\n<script>x</script>",
            "List<String>, bold\nnext",
        ),
        ("It is <del>400</del> 550.\n\n<p>Or <s>1</s> 2</p>", "It is 550.\n\nOr 2"),
        (
            "<table><tr><th>a<th>b<tr><td>1</td><td>2</td></table>",
            "| a | b |\n| --- | --- |\n| 1 | 2 |",
        ),
        ("[a][1]\n\n[1]: https://a.example\n[//]: # (note)", "a (https://a.example)"),
        ("<style> is one.\n\nIt ends at `</style>`.", "<style> is one.\n\nIt ends at </style>."),
        ("10<sup>3</sup> <DEL>a</DEL> <s class='x'>b</s> c", "10^3 c"),
        ("<!-- opens one.\n\nText <!-- note -->", "<!-- opens one.\n\nText"),
        ("---\nNo fields here.\n\n---\nText", "No fields here.\n\nText"),
    ],
)
def test_markdown_that_notion_did_not_write(markdown, hldp):
    assert body(markdown, file="a.md") == hldp


TYPED = [
    "Screens are 1920*1080 or 800*600.",
    "箱子为长*宽*高，40*30*20厘米，3~5天或7~9天。",
    "Edit __init__.py first.",
    r"The share is \\files\team\_old.",
    "Card ending ****1234, phone 138****5678, code **** here.",
    "x**2 + y**2, (a+b)*(c+d)*2, f(*args, **kwargs)",
    "COUNT(*) or COUNT(*) in src/*/a/*.py and **/*.md",
    "SELECT t.*, u.* FROM logs-* and *-prod",
    "* * * * * runs f(**kwargs) and g(**options), x**y or a**b",
    r"It`s in \\files\_old, and that`s __main__",
    "$$\nx \\\\\n\n1. y\n$$",
    "[Portal]: https://example.com/portal",
    "$$\nx = y \\\\\n- z\n$$",
    "$\\begin{gathered}\na & b \\\\ c & d\n\\end{gathered}\n$",
    "Wrap it in <span>, never in <table>.\n\n<!-- opens a comment.\n\n<script> is banned.\n\nEnd",
    "2019. That was the year.\n\n2021. So was this.",
    f"See https://acme.notion.site/{ID} and https://a.example/d/{ID}",
]
TYPED_IN_NOTION = [
    r"Use &amp;, \# and \* in _snake_ names, and __slots__",
    "<b>bold</b> <!-- a note --> <script>go()</script> <br> <aside> in a line",
    "arr[0](1.5), [Draft](v1.2)",
    "~~~\n\n<details> folds, and\n\n<img src=x> shows.\n\n```js opens code.\n\nEnd",
    "+ 21% VAT\n\n>5 days, handlers[i](event)",
]


@pytest.mark.parametrize("typed", TYPED + TYPED_IN_NOTION)
def test_what_people_type_stays_as_typed(typed):
    assert body(f"# T\n\nFirst.\n\n{typed}") == f"First.\n\n{typed}"
    if typed in TYPED:
        assert body(f"First.\n\n{typed}", file="a.md") == f"First.\n\n{typed}"


@pytest.mark.parametrize("file", ["a.md", f"a {ID}.md"])
def test_a_linked_title_is_only_its_words(file):
    page = convert("# [Lecture 2](https://a.example/2)\n\n[Next](https://a.example/3)", file)
    assert (page.path, page.blocks[0].text) == ("HLDP://Lecture 2", "Next (https://a.example/3)")


@pytest.mark.parametrize(
    ("lines", "first"),
    [
        ("Notes: to do:\n- lids: 4\n- tape", ("Notes", "to do: - lids: 4 - tape")),
        ("Notes: one\n\ntwo\n\nthree", ("Notes", "one two three")),
        ("# of lids: 4", ("# of lids", "4")),
        ("Size: 40*30 ~~or so~~ **cm**", ("Size", "40*30 cm")),
        (
            f"Spec: a (https://a.example/{ID}) (c/{ID})",
            ("Spec", f"a (https://a.example/{ID}) (c/{ID})"),
        ),
        (f"About: Ferry (https://www.notion.so/Ferry-{ID}?pvs=21)", ("About", "Ferry")),
    ],
)
def test_a_rows_properties_are_not_read_as_markdown(lines, first):
    text = f"# Box\n\n{lines}\nOwner: Stores\n\nBody.\n\nDue: never"
    page = convert(text, is_row=True, columns=["Name", "Owner", "Due"])
    assert page.properties == (first, ("Owner", "Stores"))
    assert [block.text for block in page.blocks] == ["Body.", "Due: never"]


def test_outside_an_export_an_indent_is_code():
    assert body("Text\n\n    f(**kw)", file="a.md") == "Text\n[CODE_BLOCK]f(**kw)[/CODE_BLOCK]"


def test_a_row_has_properties_and_they_give_meaning_tags():
    page = convert(
        f"# Row\n\n人格体: 铸渊\nQuality: High\nNotes: one\ntwo\n"
        f"Project: Ferry (../P%20{ID}/F%20{ID}.md)\nFiles: Row%20{ID}/plan.pdf\n\nBody",
        is_row=True,
    )
    assert (page.title, page.persona, page.high_quality) == ("Row", "铸渊", True)
    assert page.properties[2:] == (
        ("Notes", "one two"),
        ("Project", "Ferry"),
        ("Files", "plan.pdf"),
    )
    assert [block.text for block in page.blocks] == ["Body"]


def test_a_sentence_with_a_colon_is_no_property():
    assert convert("# Page\n\nNote: this is a sentence.").properties == ()


@pytest.mark.parametrize("markdown", ["HLDP://a/b\n\n# Page\n\nText", "# Page\n\nHLDP://a/b\nText"])
def test_a_page_can_state_its_own_path(markdown):
    page = convert(markdown)
    assert (page.path, page.title, page.blocks[0].text) == ("HLDP://a/b", "Page", "Text")


def test_front_matter_gives_only_the_title_and_meaning():
    page = convert('---\ntitle: "A: b"\nlayout: post\npersona: Pilot\ntags:\n  - x\n---\nText')
    assert (page.title, page.persona, len(page.properties)) == ("A: b", "Pilot", 1)
    assert convert('+++\ntitle = "A" # note\n+++\nText').title == "A"


def test_deep_nesting_is_flattened_and_absurd_nesting_refused():
    page = convert(">" * 150 + " deep")
    assert parse(write(page)) == page and [b.text for b in page.walk() if b.text] == ["deep"]
    with pytest.raises(InputError, match="nest over"):
        convert(">" * 100_000)


MARKS = ["\n", "\n\n", "- ", "> ", "# ", "    ", "```", "|", "|-|", "**", "[", "](x)", "$", "\\"]
TAGS = ["<aside>", "</aside>", "<details>", "</details>", "<div>", "<br>", "<x>", "[TITLE]", "!"]


@given(st.lists(st.sampled_from([*MARKS, *TAGS, "[^1]: ", "a: b", " word "]), max_size=40))
def test_any_markdown_gives_a_page_that_survives_writing(parts):
    page = convert("".join(parts))
    assert parse(write(page)) == page


@given(st.lists(st.tuples(st.sampled_from(["", "- ", "> ", "## ", "1. ", "- [x] ", "<aside>\n"]))))
def test_no_word_is_lost_or_moved(prefixes):
    markdown = "\n\n".join(f"{prefix}w{number}" for number, (prefix,) in enumerate(prefixes))
    words = " ".join(block.text for block in convert(markdown).walk()).split()
    assert [word for word in words if word[0] == "w"] == [
        f"w{number}" for number in range(len(prefixes))
    ]


@given(st.uuids(), st.sampled_from([
    "{hex}", " {id} ", "https://www.notion.so/team/Cafe-{hex}?pvs=4", "app.notion.com/p/{hex}/",
    f"https://www.notion.so/{{hex}}?v={ID}#{ID}", f"https://x.notion.site/{ID}?v={ID}&p={{hex}}",
]))  # fmt: skip
def test_an_id_is_found_in_whatever_is_pasted(id, form):
    assert parse_id(form.format(id=id, hex=id.hex.upper())) == id.hex
