import json
import stat

import httpx

from tests.daemon.records import finished, training, write_run

OWNERS = [
    *(("POST", f"/api/{path}") for path in ("run", "pause", "resume", "runs/any/use")),
    ("POST", "/api/removed/forget"),
    ("GET", "/api/feedback"),
    ("POST", "/api/feedback/1/exam"),
    ("DELETE", "/api/feedback/1"),
]
ASKING = [
    *(("POST", f"/api/{path}") for path in ("pages", "page", "ask", "wrong")),
    ("GET", "/v1/models"),
    ("POST", "/v1/chat/completions"),
]
WATCHING = [("GET", path) for path in ("/api/status", "/api/history", "/healthz")]


def codes(server, requests, token=None, **headers):
    headers |= {"Authorization": f"Bearer {token}"} if token else {}
    with httpx.Client(base_url=server.url, headers=headers, trust_env=False) as http:
        return {http.request(method, path, json=[]).status_code for method, path in requests}


def test_each_token_opens_its_own_part_and_applies_at_once(serve, tmp_path):
    server = serve()
    assert codes(server, OWNERS + ASKING) == {401}
    assert codes(server, [*WATCHING, ("GET", "/"), ("GET", "/static/app.js")]) == {200}
    assert codes(server, OWNERS + ASKING + WATCHING, "colleague") == {401}

    (tmp_path / ".env").write_text("ASK_TOKEN=colleague\n")
    assert codes(server, OWNERS + WATCHING, "colleague") == {403}
    assert codes(server, ASKING, "colleague") == {200, 400}
    assert server.status()["state"] == "idle"

    (tmp_path / ".env").write_text("ASK_TOKEN=same\nDASHBOARD_TOKEN=same\n")
    assert codes(server, OWNERS, "same") == {403}
    assert codes(server, ASKING, "colleague") == codes(server, OWNERS, server.token) == {401}
    assert codes(server, WATCHING) == {401}
    assert codes(server, WATCHING + ASKING, Cookie="hldp_agent_signed_in=1") == {401}


def test_the_token_is_private_and_outlives_a_restart(serve, output):
    first = serve()
    assert stat.S_IMODE((output / "daemon" / "token").stat().st_mode) == 0o600
    first.stop()
    assert serve().token == first.token and len(first.token) >= 32


def test_a_visitor_sees_progress_and_no_title_under_loopback_names_alone(serve, output):
    worst = [{"identity": "Quokka.md", "title": "Quokka", "correct": 0, "total": 2}]
    exam = {"type": "exam", "passed": True, "reason": "Sound.", "scores": {}, "worst_pages": worst}
    note = {"type": "note", "message": "Left out Quokka"}
    write_run(output, [*training(5), note, exam, finished("failed", "Cannot read Quokka.md")])
    server = serve("dashboard")
    assert "Quokka" in json.dumps(server.status()) and "Quokka" in json.dumps(server.history())
    for path in ("/api/status", "/api/history"):
        reply = httpx.get(server.url + path, trust_env=False)
        assert "Quokka" not in reply.text and '"failed"' in reply.text
    assert httpx.get(f"{server.url}/api/status", trust_env=False).json()["step"] == 5

    status = [("GET", "/"), ("GET", "/api/status")]
    for host in ("localhost:8765", "[::1]:8765"):
        assert codes(server, status, Host=host) == {200}
    for host in ("other.example", "127.0.0.1.other.example", "localhost@other.example"):
        assert codes(server, status, Host=host) == {403}
        assert codes(server, status, server.token, Host=host) == {200}
