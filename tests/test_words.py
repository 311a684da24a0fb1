from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent.hldp import Block, Page, Tag
from agent.lessons.language import language_of
from agent.lessons.passages import MAX_SENTENCE_BYTES, passages_of
from agent.lessons.spans import spans
from agent.lessons.templates import QuestionTemplates
from agent.words import contains, sentences, terms, words


def passages(title, *lines):
    return passages_of(Page("p", title, [Block(None, line) for line in lines]))


@pytest.mark.parametrize(
    "expected",
    [
        ["It takes approx. 5 days. ", "Ask Mrs. Vale on Jan. 5. ", "It is approx. EUR 40."],
        ["Am 3. Mai ist das Büro zu. ", "Wir öffnen z. B. am 4. Mai bzw. Montag."],
        ["Der 2. Stock kostet inkl. Strom 9 €. ", "Ende."],
        ["Llame a la Sra. López. ", "Il Dott. Rossi arriva. ", "Vraag dhr. Jansen."],
        ["3. Call the foreman. ", "Go to step 3. ", "Then stop."],
        ["Это т. е. пример. ", "См. стр. 5. ", "Конец."],
        ["会議は月曜です。", "「はい。」と言った。", "次です！"],
        ["यह पहला है। ", "यह दूसरा है।"],
        ["Open Notes.Txt 🙂 at https://a.example/x?Y=1. ", "Done"],
        ["You may work abroad, " + "if your manager agrees, " * 20 + "but not in June. ", "Ask."],
        ["好。"] * 5000,
    ],
)
def test_sentences_are_whole(expected):
    assert sentences("".join(expected)) == [sentence.strip() for sentence in expected]


@given(st.text("aB1 .!?。好\"'(\n\u2028🙂é"), st.sampled_from([1, 300]))
def test_sentences_are_parts_of_the_text_and_lose_nothing(text, times):
    found = sentences(text * times)
    assert "".join("".join(found).split()) == "".join(text.split()) * times
    assert all(sentence in text * times for sentence in set(found))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("कर्मचारियों को छुट्टी मिलती है।", "कर्मचारियों को छुट्टी मिलती है"),
        ("พนักงานมีวันลา10วัน", "พนักงาน มี วัน ลา 10 วัน"),
        ("パスワードリセットはSlackで", "パスワード リセット は Slack で"),
        ("ஊழியர் விடுப்பு", "ஊழியர் விடுப்பு"),
        ("❤️ cafe\u0301 €1,200 on-call", "cafe\u0301 €1,200 on-call"),
    ],
)
def test_words_are_whole_in_every_script(text, expected):
    assert words(text) == expected.split()


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("有給休暇は年に20日です。", "有給休暇"),
        ("パスワードリセットの手順", "ﾊﾟｽﾜｰﾄﾞ"),
        ("พนักงานมีวันลาพักร้อนสิบวัน ทำงานที่บ้าน", "วันลาพักร้อน ทำงาน"),
        ("कर्मचारियों को छुट्टी मिलती है", "छुट्टी"),
        ("연차휴가는 15일입니다", "휴가"),
        ("الإِجَازَة السنوية", "الإجازة"),
        ("Die Straße kostet €1,200", "STRASSE 1200"),
    ],
)
def test_a_word_of_the_text_is_among_its_terms(text, query):
    assert set() < set(terms(query)) <= set(terms(text))
    assert not set(terms(query)) & set(terms("छोटा ร้านกาแฟ メール 회의 Weg"))


def test_a_vowel_mark_tells_answers_apart():
    assert contains("काम कल है", "काम") and not contains("कम कल है", "काम")
    assert contains("担当はたなかさんです", "たなか")


@pytest.mark.parametrize(
    ("language", "lines"),
    [
        ("english", ["Mabbot Kitchen serves lunch Thursdays around noon.", "Giovanni Rossi"]),
        ("chinese", ["试用期是75天。", "用 Slack 联系祁晚棠。"]),
        ("other", ["Das Büro öffnet an Werktagen um neun Uhr.", "Miete: 400 Euro"]),
        ("other", ["De lunch is om 12 uur in de kantine."]),
        ("other", ["上限金額は5万円"]),
        ("other", ["Офис открывается в девять часов."]),
        ("other", ["有給休暇は年に20日あります。", "営業時間"]),
    ],
)
def test_a_question_is_framed_only_in_the_language_of_its_page(language, lines):
    templates = QuestionTemplates(lambda word: [], ["stray"])
    for passage in passages("X", *lines):
        assert language_of(passage) == language
        asked = {templates.ask(passage, Random(seed)).text for seed in range(30)}
        own = " ".join(["X", *lines]).lower()
        foreign = [word for q in asked for word in words(q.lower()) if word not in own]
        assert bool(foreign) == (language != "other")


def test_a_passage_keeps_its_conditions_and_only_endless_text_is_cut():
    rule = "You may work abroad, " + "if your manager agrees, " * 12 + "but not in June."
    assert [passage.text for passage in passages("Travel", rule)] == [rule]
    for endless in ("พนักงานมีวันลา " * 500, "好" * 2000, "(https://a" * 20_000 + " b"):
        found = [passage.text for passage in passages("T" * 100_000, endless)]
        assert max(len(text.encode()) for text in found) <= MAX_SENTENCE_BYTES * 1.05


def test_the_number_of_a_step_stays_but_is_not_asked_for():
    [passage] = passages_of(Page("p", "T", [Block(Tag.LIST_ITEM, "3. Call Oona.")]))
    assert passage.text == "3. Call Oona."
    assert [passage.text[start:end] for start, end, _ in spans(passage.text)] == ["Call Oona"]
