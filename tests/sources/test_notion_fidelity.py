"""The stand-in answers as Notion's schemas say, and the converter reads what Notion recorded."""

import asyncio
import json
import re
import time
from functools import cache

import httpx
import pytest
import yaml
from jsonschema import Draft202012Validator

from agent.config import HldpConfig, make_config
from agent.hldp import Page, parse, write
from agent.sources.notion.blocks import convert_blocks
from agent.sources.notion.content import fetch_content
from agent.sources.notion.pacing import Limiter
from agent.sources.notion.values import as_given, properties
from agent.sync.syncer import sync
from tests.notion_standin import StandIn, block, mention, prop, table, text

SCHEMAS = {
    "/v1/search": "post-search",
    "/v1/data_sources/ID/query": "query-a-data-source",
    "/v1/data_sources/ID": "retrieve-a-data-source",
    "/v1/databases/ID": "retrieve-a-database",
    "/v1/blocks/ID/children": "get-block-children",
    "/v1/blocks/ID": "retrieve-a-block",
    "/v1/pages/ID": "retrieve-a-page",
    "/v1/pages/ID/properties": "retrieve-a-page-property",
    "/v1/users/ID": "get-user",
}


@cache
def validator(folder, name, status):
    spec = yaml.load((folder / f"notion-api/openapi/{name}.yaml").read_text(), yaml.CSafeLoader)
    [[operation]] = (path.values() for path in spec["paths"].values())
    schema = operation["responses"][str(status)]["content"]["application/json"]["schema"]
    schemas = spec["components"]["schemas"]

    # As published, each part of an `allOf` forbids the other's fields. Close the whole instead.
    def reopen(part):
        part = schemas[part["$ref"].rpartition("/")[2]] if "$ref" in part else part
        part.pop("unevaluatedProperties", None)
        if part.get("additionalProperties") is False:
            del part["additionalProperties"]
        for inner in (i for key in ("allOf", "oneOf", "anyOf") for i in part.get(key, ())):
            reopen(inner)

    for whole in [each for each in schemas.values() if "allOf" in each]:
        whole["unevaluatedProperties"] = False
    for part in [part for each in schemas.values() for part in each.get("allOf", ())]:
        reopen(part)
    # Otherwise an object that lacks a field would pass as Notion's id-only form.
    for key, partial in schemas.items():
        if re.fullmatch(r"partial(Page|Block|Database|DataSource)ObjectResponse", key):
            partial["additionalProperties"] = False
    return Draft202012Validator({**schema, "components": spec["components"]})


def test_the_standin_answers_as_the_schemas_say(shared_data, tmp_path, monkeypatch):
    answers = []
    with StandIn() as notion:
        top = notion.add_page("Top", table("ab", "cd"), block("code", "x"), block("divider"))
        kinds = ("heading_1", "to_do", "quote", "callout", "bulleted_list_item")
        notion.append(top, *(block(kind, text("x", "https://a.example")) for kind in kinds))
        [fold] = notion.append(top, block("toggle", [mention("page", top)]))
        notion.add_synced(top, source=notion.add_synced(fold, "Synced"))
        notion.add_page("Partial", parent=fold, partial=True)
        _, source = notion.add_database("Rows", parent=top, searchable=False)
        notion.add_database("Linked", parent=top, shared=False)
        notion.add_database("In a wiki", parent=source)
        values = {
            "Links": prop("relation", [top] * 26),
            "Who": prop("people", [notion.add_user("A")]),
        }
        values |= {"Note": "x", "Tags": prop("multi_select", ["a"]), "Cost": prop("number", 1.5)}
        notion.add_page("Row", parent=source, properties=values)
        for fault in ("429", "500", "503"):
            notion.fail(fault, times=1)
        notion.on_answer = lambda *answer: answers.append(answer)
        monkeypatch.setenv("NOTION_TOKEN", notion.token)
        assert sync(make_config({"notion": notion.config}, tmp_path)).added == 3
        assert httpx.post(f"{notion.url}/v1/search").status_code == 401

    routes = set()
    for _, path, status, body in answers:
        route = re.sub(r"[0-9a-f-]{32,36}", "ID", re.sub(r"(?<=properties)/.*", "", path))
        routes.add(route)
        # The recordings show these two fields, which the schemas lack.
        body = re.sub(r'"is_archived": false, |(?<=\]), "has_more": true', "", json.dumps(body))
        validator(shared_data, SCHEMAS[route], status).validate(json.loads(body))
    assert routes == set(SCHEMAS)
    assert {answer[2] for answer in answers} == {200, 401, 404, 429, 500, 503}


def test_the_standin_refuses_what_exceeds_its_window():
    with StandIn(requests_per_minute=2) as notion:
        notion.window = 1e9
        headers = {"Authorization": f"Bearer {notion.token}", "Notion-Version": "2026-03-11"}
        answers = [httpx.post(f"{notion.url}/v1/search", headers=headers) for _ in range(3)]
    assert [answer.status_code for answer in answers] == [200, 200, 429]
    assert int(answers[2].headers["Retry-After"]) > 0


def test_the_limiter_never_starts_more_than_its_count_in_a_window():
    async def starts():
        limiter, before = Limiter(3, 0.1), time.monotonic()

        async def start():
            await limiter.wait()
            return time.monotonic() - before

        return sorted(await asyncio.gather(*(start() for _ in range(10))))

    assert all(at >= 0.1 * (number // 3) for number, at in enumerate(asyncio.run(starts())))


@pytest.fixture(scope="module")
def recorded(shared_data):
    """Every whole block and page in a recorded response."""
    found = []
    for path in sorted(shared_data.glob("notion-api/*/*.json")):
        content = json.loads(path.read_bytes())
        for body in [x["response"] for x in content] if isinstance(content, list) else [content]:
            found += [obj for obj in body.get("results", [body]) if "created_time" in obj]
            if body.get("object") == "property_item":
                found.append({"object": "page", "properties": {"Alone": body}})
    return found


def spans(value):
    if isinstance(value, dict) and value.get("type") == "text":
        if not value["annotations"]["strikethrough"]:
            yield value["plain_text"]
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from spans(inner)


def test_every_recorded_block_converts_and_keeps_its_text(recorded):
    blocks = [obj for obj in recorded if obj["object"] == "block"]
    assert len({obj["type"] for obj in blocks}) >= 34
    for obj in blocks:
        problems = []
        page = Page("HLDP://P", "P", convert_blocks([obj], as_given, HldpConfig(), problems))
        written = write(page)
        assert len(problems) == (obj["type"] == "unsupported"), obj
        assert all(span.strip() in written for span in spans(obj)), obj
        assert "X-Amz" not in written and parse(written) == page


def test_every_recorded_property_converts(recorded):
    values = {}
    for page in (obj for obj in recorded if obj["object"] == "page"):
        problems = []
        for name, value in properties(page["properties"], lambda kind, *_: kind, problems):
            values.setdefault(page["properties"][name]["type"], set()).add(value)
        assert problems == []
    assert len(values) == 23, sorted(values)  # All but the title.
    assert not re.search(r"X-Amz|None|\{'", repr(sorted(set().union(*values.values()))))
    assert {"Yes", "No"} == values["checkbox"] and "ST-3" in values["unique_id"]
    assert "2022-02-25 01:23 +09:00" in values["date"] and "Tag 1" in values["rollup"]


def test_a_recorded_page_is_fetched_and_converted_whole(shared_data):
    path = shared_data / "notion-api/ultimate-notion/page_to_markdown.json"
    answers = {
        httpx.URL(x["url"]).path.removeprefix("/v1/").replace("-", ""): x["response"]
        for x in json.loads(path.read_bytes())
    }

    class Replay:
        async def request(self, method, path, arguments=None):
            return answers[path.replace("-", "")]

    async def may_copy(source):
        return True

    content = asyncio.run(fetch_content(Replay(), "00000000000040008000000000000004", may_copy))
    written = write(Page("P", "P", convert_blocks(content.blocks, as_given, HldpConfig(), [])))
    expected = [span.strip() for span in spans(list(answers.values()))]
    assert len(expected) > 20 and [span for span in expected if span not in written] == []
