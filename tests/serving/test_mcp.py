import asyncio

from mcp import Client, StdioServerParameters

from tests.conftest import command, environment
from tests.daemon.harness import configure
from tests.serving.office import PARKING, UNKNOWN, furnish


def test_a_client_searches_reads_and_asks(tmp_path):
    (furnish(tmp_path) / "corpus" / "Long.md").write_text("Filler.\n\n" * 3000 + "The end.")
    program, *args = command("mcp", "--config", tmp_path / "config.json")

    async def use():
        server = StdioServerParameters(command=program, args=args, env=environment(), cwd="/")
        async with Client(server) as client:

            async def call(tool, **arguments):
                result = await client.call_tool(tool, arguments)
                return result.content[0].text if result.is_error else result.structured_content

            tools = (await client.list_tools()).tools
            assert [tool.name for tool in tools] == ["search", "read_page", "ask"]
            found, answer = await asyncio.gather(
                call("search", query="office password opens"), call("ask", question=PARKING)
            )
            assert "cellar" in answer["answer"] and answer["sources"][0]["heading"] == "Bicycles"
            page = await call("read_page", identity=found["results"][0]["identity"])
            assert "opens at nine" in page["text"] and "hunter2" not in str([page, found])
            assert (await call("ask", question=UNKNOWN))["supported"] is False

            first = await call("read_page", identity="Long.md")
            rest = await call("read_page", identity="Long.md", offset=first["next_offset"])
            assert "The end." in rest["text"] and rest["next_offset"] is None
            assert "1,000 characters" in await call("ask", question="")
            configure(tmp_path, corpus={"exclude": ["Long.md"]})
            assert "no longer in the corpus" in await call("read_page", identity="Long.md")

    asyncio.run(use())


def test_a_start_outside_the_project_is_explained(cli):
    assert "--config" in cli("mcp", code=2).stderr
