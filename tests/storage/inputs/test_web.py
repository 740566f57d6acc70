"""Inputs from a web server, and from a stand-in for the hub. Both listen on loopback."""

import functools
import hashlib
import http.server
import json
import os
import threading
from pathlib import Path

import pytest

from shardwright.storage.inputs.globs import find_files
from shardwright.storage.inputs.stores import Web
from shardwright.util.errors import BuildError
from support.inputs import write

API, FILES = "/api/datasets/me/set", "/datasets/me/set/resolve"


class Handler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def send_head(self):
        path, commit = self.path.partition("?")[0], self.server.commit
        self.server.asked.append(path)
        if "private" in path:
            return self.answer(403)
        if path == f"{API}/revision/v1":
            if self.server.asked.count(path) == 1:
                return self.answer(429, RateLimit='"api";r=0;t=1')
            return self.answer(200, json.dumps({"id": "me/set", "sha": commit}).encode())
        files = {f"raw/{p.name}": p.read_bytes() for p in Path(self.directory).glob("raw/*.jsonl")}
        if path == f"{API}/tree/{commit}/raw":
            entries = [
                {"type": "file", "path": name, "size": len(data), "oid": oid(data)}
                for name, data in files.items()
            ]
            return self.answer(200, json.dumps(entries).encode())
        if data := files.get(path.removeprefix(f"{FILES}/{commit}/")):
            return self.answer(200, data, ETag=oid(data), **{"X-Repo-Commit": commit})
        return super().send_head()

    def answer(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)


def oid(data):
    return hashlib.sha1(data).hexdigest()


@pytest.fixture
def server(tmp_path):
    for number in range(3):
        write(tmp_path / f"served/raw/{number}.jsonl", f'{{"n": {number}}}\n')
    write(tmp_path / "served/raw/a b/é.jsonl", '{"n": 3}\n')
    handler = functools.partial(Handler, directory=tmp_path / "served")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.asked, server.commit = [], "a" * 40
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def names(pattern):
    return [file.name for file in find_files([pattern], [], Path("work"), "source.files")]


def test_globs_folders_and_queries(server):
    everything = ["0.jsonl", "1.jsonl", "2.jsonl", "a b/é.jsonl"]
    for pattern in ("raw", "raw/", "raw/**/*.jsonl"):
        assert names(f"{server.url}/{pattern}") == everything
    assert names(f"{server.url}/raw/?.jsonl") == everything[:3]
    assert names(f"{server.url}/raw/0.jsonl?download=true&to=a/b") == ["0.jsonl"]
    for path, message in {"private.jsonl": "answers 403", "gone.jsonl": "not found"}.items():
        with pytest.raises(BuildError, match=message):
            names(f"{server.url}/{path}")


def test_only_an_idle_download_times_out(server):
    timeout = Web(server.url)._files.client_kwargs["timeout"]
    assert (timeout.total, timeout.sock_read) == (None, 300)


@pytest.mark.slow
def test_the_hub_is_asked_little_and_waited_for(project, server, tmp_path):
    places = {"hub": "hf://datasets/me/set@v1/raw/*.jsonl", "web": f"{server.url}/raw/"}
    for name, files in places.items():
        source = {"format": "jsonl", "files": files}
        project.configure(name, source=source, output={"format": "webdataset"})
    own = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    own |= {"HF_ENDPOINT": server.url, "HF_HOME": str(tmp_path / "hf")}
    own["HF_HUB_DISABLE_TELEMETRY"] = "1"

    assert "Waiting for 1 s" in project.snakemake(env=own).text
    assert (project.counts("hub")["written"], project.counts("web")["written"]) == (3, 4)
    asked = [path.removeprefix(API) for path in server.asked if path.startswith(API)]
    assert asked == ["/revision/v1", "/revision/v1", f"/tree/{server.commit}/raw"]

    server.commit = "b" * 40
    write(tmp_path / "served/raw/1.jsonl", '{"n": 100}\n')
    made = project.snakemake("hub", env=own).made
    assert (made["downloads"], made["parts"]) == (1, 1)


@pytest.mark.parametrize(
    "form", ["http://{}?token=SECRET&x=1", "http://me:SECRET@{}", "http://SECRET@{}"]
)
def test_a_token_or_password_reaches_no_message_or_shared_file(project, server, tmp_path, form):
    def build(name):
        url = form.format(f"{server.url.removeprefix('http://')}/{name}")
        project.configure(source={"format": "jsonl", "files": url}, output={"format": "parquet"})
        project.build()

    def leaks():
        files = (path for path in project.folder.glob("*/**/*") if path.is_file())
        return [f for f in files if f.stat().st_mode & 0o044 and b"SECRET" in f.read_bytes()]

    write(tmp_path / "served/bad.jsonl", "<html>")
    for name in ("private.jsonl", "bad.jsonl"):
        with pytest.raises(BuildError, match=name) as error:
            build(name)
        assert "SECRET" not in str(error.value)
        assert not leaks()
    build("raw/0.jsonl")
    assert not leaks()


@pytest.mark.parametrize("password", ["SEC/RET", "SEC RET", "SEC#RET", "S?E*CRET", "SEC@RET"])
def test_an_odd_password_is_not_shown(server, password):
    with pytest.raises(BuildError, match=r"private\.jsonl") as error:
        names(server.url.replace("://", f"://me:{password}@") + "/private.jsonl")
    assert "RET" not in str(error.value)


@pytest.mark.parametrize(
    "form",
    ["http://{}/a b.jsonl?sig=SECRET", "http://me@x.org:a/SECRET@{}/a", "http://{}/a?SECRET"],
)
def test_an_odd_url_shows_no_secret(server, form):
    with pytest.raises(BuildError) as error:
        names(form.format(server.url.removeprefix("http://")))
    assert "SECRET" not in str(error.value)


def test_a_proxy_is_used_unless_no_proxy_names_the_host(server, tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("http_proxy", server.url)
    with pytest.raises(BuildError, match="not found"):  # our server is no real proxy
        names(f"{server.url}/raw/0.jsonl")
    assert server.asked[0] == f"{server.url}/raw/0.jsonl"
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    assert names(f"{server.url}/raw/0.jsonl") == ["0.jsonl"]
