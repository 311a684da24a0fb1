import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.daemon.conftest import output, serve

__all__ = ["output", "serve"]

expect.set_options(timeout=60_000)


@pytest.fixture(scope="package")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        pytest.skip("no Chromium on PATH; on Debian, `apt install chromium`")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser):
    """Open a dashboard. A script error, a policy violation or a foreign request fails the test."""
    contexts, faults = [], []

    def open_page(server, tab="", token=None, **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda sent: sent.url.startswith(server.url) or faults.append(sent.url))
        token = server.token if token is None else token
        page.goto(f"{server.url}/{f'?token={token}' if token else ''}#{tab}")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []
