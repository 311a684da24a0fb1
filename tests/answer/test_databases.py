import re
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent.answer.database.periods import find_period

TASKS = [
    "Renew lease|Open|Mei Lin|January 15, 2027|High|€1,200.00",
    "Order laptops|Done|Tom Baker|December 1, 2026|Low|€9,000.00",
    "Move payroll|Open|Tom Baker|February 1, 2027|High|€300.00",
    "Fire drill|Done|Mei Lin|November 10, 2026|Low|",
    "Swap readers|Blocked|Mei Lin, Sara Osei|January 5, 2027|Medium|€450.50",
    "Review insurance|Not started|Sara Osei|December 20, 2026|Medium|€20.00",
]


@pytest.fixture
def tasks(wiki):
    wiki.database("Chores", "Status|Owner|Due|Priority|Cost", *TASKS)
    return wiki


def listed(answer):
    assert answer.kind == "rows"
    return " ".join(sorted(re.findall(r"(?m)^- (\w+)", answer.text)))


@pytest.mark.parametrize(
    ("question", "rows"),
    [
        ("Which tasks are open?", "Move Renew"),
        ("What is Mei Lin working on?", "Renew Swap"),
        ("What has Tom finished?", "Order"),
        ("Which chores aren't done?", "Move Renew Review Swap"),
        ("Which tasks has nobody started?", "Review"),
        ("Which tasks are overdue?", "Review"),
        ("What is due this week?", "Swap"),
        ("What's due in January?", "Renew Swap"),
        ("Which chores are due before February 2027 and are high priority?", "Renew"),
        ("Which chores are low or medium priority?", "Fire Order Review Swap"),
        ("Which chores are not owned by Mei?", "Move Order Review"),
        ("Which chores cost more than 1k?", "Order Renew"),
        ("Which tasks cost between €300 and €500?", "Move Swap"),
        ("Which chore is the most expensive?", "Order"),
        ("What is the cheapest high priority task?", "Move"),
        ("What are the two most expensive chores?", "Order Renew"),
        ("Which chores have no cost?", "Fire"),
        ("Which task is due next?", "Swap"),
        ("List all chores", "Fire Move Order Renew Review Swap"),
        ("哪些任务逾期了？", "Review"),
    ],
)
def test_a_filter_gives_its_rows(tasks, question, rows):
    assert listed(tasks.ask(question)) == rows


def test_the_answer_says_which_filter_it_used(tasks):
    answer = tasks.ask("What is Mei Lin working on?")
    assert answer.text.startswith("Chores, Owner = Mei Lin; Status ≠ Done: 2 of 6 rows\n")
    assert {source.title for source in answer.sources} == {"Renew lease", "Swap readers"}


def test_rows_are_counted_and_added_up(tasks):
    assert "Status = Done: 2 of 6 rows" in tasks.ask("How many tasks are done?").text
    assert tasks.ask("What is the total cost of open chores?").text.startswith(
        "Total Cost: €1,500\n"
    )
    assert tasks.ask("Who has the most tasks?").text.startswith("Owner = Mei Lin: 3\n")
    none = tasks.ask("How many of Tom's tasks are blocked?")
    assert none.supported and none.text.endswith("0 of 6 rows")


def test_a_follow_up_changes_one_filter(tasks):
    assert listed(tasks.ask("What is Mei working on?", "And Tom?")) == "Move"
    assert listed(tasks.ask("Which tasks are Sara's?", "Which of those are overdue?")) == "Review"


@pytest.mark.parametrize(
    "question",
    [
        "What is Jo Marsh working on?",
        "Which open tasks need a lawyer?",
        "How many desks do we have?",
        "Who owns the lease renewal?",
        "When is the office open?",
        "Who is Mei Lin?",
        "Is the office open?",
        "What do I do on my first day?",
        "How many days can I work?",
        "How much does it cost?",
        "What is Tom Baker's phone number?",
    ],
)
def test_a_question_with_a_part_that_no_column_answers_gets_no_rows(tasks, question):
    tasks.write("Around the office", "It is green.")
    assert tasks.ask(question).kind != "rows"


def test_a_table_in_a_page_and_a_chinese_database_are_queried(wiki):
    wiki.write("Plans", "| Plan | Price |\n|-|-|\n| Skiff | $1,900 |\n| Dinghy | $250 |")
    rows = ["换空调|进行中|林晓|2026年12月25日|48000", "买动捕服|已完成|林晓|2027年1月3日|126000"]
    wiki.database("待办", "状态|负责人|截止日期|预算", *rows)
    assert listed(wiki.ask("Which plan is the cheapest?")) == "Dinghy"
    assert listed(wiki.ask("林晓还有什么没做完？")) == "换空调"
    assert listed(wiki.ask("预算超过五万的待办有哪些？")) == "买动捕服"


def test_dates_and_amounts_that_could_be_read_two_ways_are_not_compared(wiki):
    wiki.database("Jobs", "Due|Limit", "Paint|01/02/2027|35 minutes", "Sand|03/04/2027|14 hours")
    assert wiki.ask("Which jobs are due in February?").kind != "rows"
    assert wiki.ask("Which job has the largest limit?").kind != "rows"


WORDS = (
    "before by after the end of next last this 31 0 999 "
    "feb may 2027 week year 下 个 月 年 13 日 前 底"
)


@given(st.lists(st.sampled_from([*WORDS.split(), " ", " "]), max_size=8).map("".join))
def test_any_wording_gives_a_period_in_order_or_none(text):
    found = find_period(text, date(2027, 1, 4), [])
    assert found is None or found[0][0] <= found[0][1]
