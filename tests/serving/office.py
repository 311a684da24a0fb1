"""A few pages that keywords alone can answer from, so that no model is needed."""

from contextlib import suppress

import psutil

from tests.daemon.harness import configure, is_gone

ASK_TOKEN = "for-colleagues"
NOTION_ID = "ab" * 16
HOSTILE = "<img src=x onerror=alert(1)>"
OPENS = "When does the office open?"
PARKING = "Where is bicycle parking?"
UNKNOWN = "How tall is a giraffe?"
FILLER = "".join(f"## Topic {n}\n\nNothing of note is said in part {n}.\n\n" for n in range(40))
PAGES = {
    f"Office {NOTION_ID}.md": (
        f"# Office\n\nThe office opens at nine, says \\{HOSTILE} here.\n\nPassword: hunter2-x9\n"
    ),
    "Travel (2027).md": (
        f"# Travel [draft]\n\n🚲 {FILLER.replace('## Topic 0', 'Read on.')}"
        "## Bicycles\n\nBicycle parking is in the cellar.\n"
    ),
    "假期.md": "# 假期\n\n试用期是75天。",
}


def furnish(folder):
    (folder / "corpus").mkdir()
    for name, text in PAGES.items():
        (folder / "corpus" / name).write_text(text)
    (folder / ".env").write_text(f"ASK_TOKEN={ASK_TOKEN}\n")
    configure(folder)
    return folder


def ask(server, question, **fields):
    return server.http.post("/api/ask", json={"question": question, **fields})


def workers(server):
    found = []
    for child in server.process.children():
        with suppress(psutil.Error):
            if "agent.answer.worker" in child.cmdline() and not is_gone(child):
                found.append(child)
    return found
