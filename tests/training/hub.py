"""A stand-in for the Hub, on loopback, that serves one folder as every model."""

import hashlib
import threading
from contextlib import contextmanager

from flask import Flask, request, send_file
from werkzeug.serving import make_server

COMMIT = "1" * 40


@contextmanager
def hub(folder, cache):
    """Gives a child's environment, and a list of the Range header of each request for weights."""
    app, ranges = Flask(__name__), []

    def digest(file):
        return hashlib.sha256(file.read_bytes()).hexdigest()

    @app.get("/api/models/<owner>/<name>/revision/<revision>")
    def info(owner, name, revision):
        files = [{"rfilename": file.name} for file in folder.iterdir()]
        return {"id": f"{owner}/{name}", "sha": COMMIT, "siblings": files}

    @app.get("/api/models/<owner>/<name>/tree/<revision>")
    def tree(**_):
        return [
            {"type": "file", "path": file.name, "size": file.stat().st_size, "oid": digest(file)}
            for file in folder.iterdir()
        ]

    @app.get("/<owner>/<name>/resolve/<revision>/<file>")
    def resolve(file, **_):
        if request.method == "GET" and file.endswith(".safetensors"):
            ranges.append(request.headers.get("Range"))
        response = send_file(folder / file, etag=digest(folder / file))
        response.headers["X-Repo-Commit"] = COMMIT
        return response

    server = make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=server.serve_forever).start()
    environment = {"HF_ENDPOINT": f"http://127.0.0.1:{server.port}", "HF_HUB_OFFLINE": "0"}
    try:
        yield environment | {"HF_HOME": str(cache), "HF_HUB_CACHE": str(cache)}, ranges
    finally:
        server.shutdown()
