import json

import httpx
import openai
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from agent.answer.types import REFUSAL
from dashboard.chat_text import Escaper, split_reply
from tests.serving.office import ASK_TOKEN, HOSTILE, NOTION_ID, OPENS, PARKING, UNKNOWN


@pytest.fixture
def client(office):
    http = openai.DefaultHttpxClient(trust_env=False)
    url = f"{office.url}/v1"
    with openai.OpenAI(base_url=url, api_key=ASK_TOKEN, max_retries=0, http_client=http) as client:
        yield client


def user(content):
    return {"role": "user", "content": content}


def chat(client, *messages, **options):
    return client.chat.completions.create(model="hldp-agent", messages=messages, **options)


def said(client, *messages):
    return chat(client, *messages).choices[0].message.content


def rendered(markdown):
    blocks = MarkdownIt().parse(markdown)
    return [*blocks, *(token for block in blocks for token in block.children or ())]


def test_the_model_is_listed(client):
    [model] = client.models.list()
    assert client.models.retrieve(model.id).id == "hldp-agent"


def test_a_stream_joins_to_the_whole_reply_with_the_same_usage(client):
    whole = chat(client, user(OPENS))
    *chunks, last = chat(client, user(OPENS), stream=True, stream_options={"include_usage": True})
    text = "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
    assert text == whole.choices[0].message.content and "opens at nine" in text
    assert chunks[0].choices[0].delta.role == "assistant"
    assert chunks[-1].choices[0].finish_reason == whole.choices[0].finish_reason == "stop"
    assert last.choices == [] and last.usage == whole.usage and whole.usage.prompt_tokens == 6


def test_sources_are_links_and_page_text_stays_text(client, office):
    tokens = rendered(said(client, user(OPENS)))
    assert HOSTILE in "".join(token.content for token in tokens if token.type == "text")
    assert [t.attrs["href"] for t in tokens if t.type == "link_open"] == [
        f"https://www.notion.so/{NOTION_ID}"
    ]
    tokens = rendered(said(client, user(PARKING)))
    [at] = [at for at, token in enumerate(tokens) if token.type == "link_open"]
    assert tokens[at + 1].content == "Travel [draft] › Bicycles"
    assert (
        tokens[at].attrs["href"].startswith(f"{office.url}/?page=Travel%20%282027%29.md&section=")
    )


@given(st.lists(st.sampled_from(["\\", "<", "!", "[a](b)", "b>", "/", " ", "\n"])))
def test_no_cut_of_a_text_gives_an_image_or_html(pieces):
    cut, whole = Escaper(), Escaper()
    text = "".join(map(cut.feed, pieces)) + cut.finish()
    assert text == whole.feed("".join(pieces)) + whole.finish()
    assert not {token.type for token in rendered(text)} & {"image", "html_inline", "html_block"}


def test_system_messages_parts_and_a_long_history_are_taken(client):
    earlier = [user(OPENS), {"role": "assistant", "content": "At nine. " * 2000}] * 20
    picture = {"type": "image_url", "image_url": {"url": "data:,"}}
    system = {"role": "system", "content": "Be brief."}
    parts = user([picture, {"type": "text", "text": PARKING}])
    assert "in the cellar" in said(client, system, *earlier, parts)
    assert said(client, user(UNKNOWN)) == REFUSAL


@pytest.mark.parametrize(
    ("messages", "options", "cause"),
    [
        ([], {}, "messages"),
        ([{"role": "system", "content": "Hello"}], {}, "no text"),
        ([user(7)], {}, "messages.0.content"),
        ([user("why " * 999)], {"stream": True}, "1,000 characters"),
        ([user(OPENS)], {"n": 2}, "n: "),
    ],
)
def test_a_bad_request_is_explained(client, messages, options, cause):
    with pytest.raises(openai.BadRequestError) as refusal:
        chat(client, *messages, **options)
    assert cause in refusal.value.body["message"] and refusal.value.type == "invalid_request_error"


def test_a_wrong_key_and_a_missing_route_have_the_error_shape(client):
    with pytest.raises(openai.AuthenticationError) as refusal:
        client.with_options(api_key="other").models.list()
    assert refusal.value.code == "invalid_api_key"
    with pytest.raises(openai.NotFoundError) as refusal:
        client.embeddings.create(model="any", input="text")
    assert refusal.value.body["message"]


def test_a_client_in_a_browser_may_call_it_with_a_bearer_token_alone(office):
    site = {"Origin": "https://chat.example", "Sec-Fetch-Site": "cross-site"}
    # Half of an emoji, as a client that shortens a message leaves it.
    body, path = json.dumps({"messages": [user(f"{PARKING} \ud83d")]}), "/v1/chat/completions"
    with httpx.Client(base_url=office.url, headers=site, trust_env=False) as http:
        asked = http.options(path, headers={"Access-Control-Request-Headers": "authorization"})
        assert asked.raise_for_status().headers["Access-Control-Allow-Headers"] == "authorization"
        reply = http.post(path, content=body, headers={"Authorization": f"Bearer {ASK_TOKEN}"})
        assert "cellar" in reply.text and reply.headers["Access-Control-Allow-Origin"] == "*"
        assert http.post(path, content=body, auth=("", ASK_TOKEN)).status_code == 403
        assert "Access-Control-Allow-Origin" not in http.get("/api/status").headers
    assert "not JSON" in office.http.post(path, content="[" * 99999).json()["error"]["message"]


def test_a_request_for_a_title_or_tags_is_no_question(client, office):
    def task(form):
        history = f'<chat_history>\nUSER: {OPENS}\nASSISTANT: The "title" is.\n</chat_history>'
        return json.loads(said(client, user(f"### Task:\n{'Do. ' * 400}{form}\n{history}")))

    assert task('{ "title": "here" }') == {"title": OPENS}
    assert task('{ "tags": ["one"] }') == {"tags": ["Workspace"]}
    assert task('{ "follow_ups": ["one"] }') == {"follow_ups": []}
    assert task("Give 1 to 3 broad tags.") == {"tags": ["Workspace"]}
    reworded = f"Name this chat.\n<chat_history>\nUSER: {OPENS}\n</chat_history>"
    assert said(client, user(reworded)) == OPENS
    assert "chat_history" not in office.http.get("/api/feedback").text


def test_replying_wrong_tells_the_owner(client, office):
    reply = {"role": "assistant", "content": said(client, user(PARKING))}
    assert "owner" in said(client, user(PARKING), reply, user("Wrong: it moved to the roof"))
    row = office.http.get("/api/feedback").json()[0]
    assert (row["question"], row["wrong"], row["note"]) == (PARKING, True, "it moved to the roof")
    assert row["answer"] == "Bicycle parking is in the cellar."
    assert split_reply(reply["content"])[1] == ["Travel (2027).md"]
    assert split_reply(said(client, user(OPENS)))[1] == [NOTION_ID]
