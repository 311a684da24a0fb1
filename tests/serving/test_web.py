import socket

import pytest

from agent.runs.models import current_model, use_model
from tests.daemon.harness import configure
from tests.daemon.records import finished, training, write_run


def test_every_reply_carries_the_security_policy(watching):
    for path in ("/", "/api/status", "/static/app.js", "/charts/uPlot.iife.js", "/nothing"):
        policy = watching.get(path).headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and "unsafe" not in policy
    assert watching.get("/charts/__init__.py").status_code == 404


def test_another_site_cannot_press_a_button(serve):
    daemon = serve()
    for headers in (
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ):
        assert daemon.http.post("/api/pause", headers=headers).status_code == 403
    assert daemon.http.get("/api/pause").status_code == 405
    assert daemon.status()["state"] == "idle"
    assert (
        daemon.http.post("/api/pause", headers={"Origin": daemon.url}).json()["state"] == "paused"
    )


@pytest.mark.parametrize("command", ["serve", "dashboard"])
def test_an_open_address_is_refused_without_a_token(cli, command, output):
    result = cli(command, "--set", "dashboard.host=0.0.0.0", code=2)
    assert "DASHBOARD_TOKEN" in result.stderr and not output.exists()


def test_with_a_token_every_request_needs_it(serve, tmp_path):
    (tmp_path / ".env").write_text("DASHBOARD_TOKEN=open-sésame\n")
    http = serve().http
    for path in ("/", "/api/status", "/api/history", "/healthz", "/static/app.js"):
        assert http.get(path).status_code == 401
        assert http.get(path, auth=("me", "wrong")).status_code == 401
        assert http.get(path, auth=("me", "open-sésame")).status_code == 200
    assert http.post("/api/pause").headers["WWW-Authenticate"].startswith("Basic")
    cross_site = {"Origin": "https://other.example"}
    assert http.post("/api/pause", auth=("", "open-sésame"), headers=cross_site).status_code == 403


def test_a_monitor_may_send_the_token_as_a_bearer_under_any_name(watching, monkeypatch):
    monkeypatch.setenv("DASHBOARD_TOKEN", "c2VjcmV0+/==")
    headers = {"Authorization": "Bearer c2VjcmV0+/==", "Host": "trainer.example"}
    assert watching.get("/healthz", headers=headers).status_code == 200


def test_the_dashboard_alone_changes_nothing(serve, output):
    run = write_run(output, [*training(5), finished("kept")], days_ago=1, adapter=True)
    before = {path: path.stat().st_mtime_ns for path in output.rglob("*")}
    watcher = serve("dashboard")
    assert watcher.history()[0]["id"] == run.id
    assert watcher.http.get(f"/api/runs/{run.id}/curve").json()["loss_steps"] == [1, 2, 3, 4, 5]
    for action in ("run", "pause", "resume", f"runs/{run.id}/use"):
        assert watcher.http.post(f"/api/{action}").status_code == 403
    assert watcher.stop() == 0
    assert {path: path.stat().st_mtime_ns for path in output.rglob("*")} == before


def test_rolling_back_to_removed_pages_takes_a_confirmation(serve, output):
    old, new = (write_run(output, [finished("promoted")], days, adapter=True) for days in (2, 1))
    use_model(output, new.id)
    old.store("removed", {"pages": 3})
    http = serve().http
    assert http.post(f"/api/runs/{old.id}/use").json()["removed_pages"] == 3
    assert "No stored model has the id" in http.post("/api/runs/nothing/use").json()["error"]
    assert current_model(output) == new
    status = http.post(f"/api/runs/{old.id}/use?confirmed=true").json()
    assert current_model(output) == old and status["current_model"]["id"] == old.id


def test_a_second_daemon_is_told_who_holds_the_folder(office, cli):
    second = cli("serve", "--config", office.folder / "config.json", code=1)
    assert f"process {office.process.pid}" in second.stderr
    assert office.status()["daemon"]["state"] == "running"


def test_a_taken_port_is_named(cli, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        configure(tmp_path, dashboard={"port": port})
        assert f"cannot listen on port {port}" in cli("dashboard", code=1).stderr
