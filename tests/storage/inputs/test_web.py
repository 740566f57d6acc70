"""Inputs from a web server, and from a stand-in for the hub. Both listen on loopback."""

import functools
import hashlib
import http.server
import json
import os
import random
import threading
from itertools import pairwise
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from kinds import all_kinds
from shardwright.core.byte_ranges import SMALLEST_RANGE
from shardwright.storage.inputs import remote
from shardwright.storage.inputs.globs import find_files
from shardwright.storage.inputs.stores import Web
from shardwright.util import opening
from shardwright.util.errors import BuildError
from support.archives import configure
from support.inputs import image, write, write_parquet, write_zip
from support.project import Project

API, FILES = "/api/datasets/me/set", "/datasets/me/set/resolve"


class Handler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def send_head(self):
        path, commit = self.path.partition("?")[0], self.server.commit
        self.server.asked.append(path)
        if self.command == "GET":
            self.server.got.append(path)
        if "private" in path:
            return self.answer(403)
        if self.server.outages:
            self.server.outages -= 1
            return self.answer(503)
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
        file = Path(self.translate_path(path))
        if "Range" in self.headers and file.is_file():
            return self.answer(200, file.read_bytes(), **self.server.range_headers())
        return super().send_head()

    def answer(self, status, body=b"", **headers):
        if "Range" in self.headers and self.server.gives_ranges and status == 200:
            start, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
            headers["Content-Range"] = f"bytes {start}-{last}/{len(body)}"
            status, body = 206, body[start : last + 1]
            self.server.ranges.append((start, len(body)))
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(self.server.tamper(body) if status == 206 else body)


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
        server.got, server.ranges, server.gives_ranges = [], [], True
        server.tamper = lambda body: body
        server.outages, server.range_headers = 0, dict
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

    project.config["datasets"]["hub"]["source"]["stream"] = True
    write(tmp_path / "served/raw/2.jsonl", '{"n": 200}\n')
    assert not project.snakemake("hub", env=own).made["downloads"]
    assert server.ranges
    assert {json.loads(sample["json"])["n"] for sample in project.samples("hub")} == {0, 100, 200}
    assert not list(project.folder.glob("work/hub/downloads/*"))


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


def test_a_login_is_no_part_of_the_names_of_several_urls(project, server, tmp_path):
    host = server.url.removeprefix("http://")
    for name in "ab":
        write(tmp_path / f"served/{name}.jsonl", '{"n": 1}\n')
    files = [f"http://me:SECRET@{host}/{name}.jsonl" for name in "ab"]
    project.configure(source={"format": "jsonl", "files": files}, output={"format": "webdataset"})
    project.build()
    assert [item["path"] for item in project.manifest()["inputs"]] == [
        f"{host}/a.jsonl",
        f"{host}/b.jsonl",
    ]
    assert not any(b"SECRET" in p.read_bytes() for p in project.result().rglob("*") if p.is_file())
    assert not list(project.folder.rglob("*SECRET*"))


def test_urls_that_differ_only_in_their_query_are_two_inputs(project, server):
    files = [f"{server.url}/raw/0.jsonl?part={part}" for part in (1, 2, 1)]
    project.configure(source={"format": "jsonl", "files": files}, output={"format": "parquet"})
    project.build()
    assert project.counts() == {"read": 2, "written": 2}


def test_a_listing_as_apache_writes_it_loses_no_file(server, tmp_path):
    links = {
        "10:00.jsonl": "./10:00.jsonl",
        "Q&A.jsonl": "Q&amp;A.jsonl",
        "d'or.jsonl": "d'or.jsonl",
        "far é.jsonl": f"{server.url}/odd/far%20%c3%a9.jsonl",
        "http.jsonl": "http.jsonl",
        "root.jsonl": "/odd/root.jsonl",
    }
    for name in links:
        write(tmp_path / "served/odd" / name, "{}")
    others = ["?C=N;O=D", "/", "../", "#top", "/raw/0.jsonl", "mailto:a@b.c", "x%2Fy.jsonl"]
    others += ["http://[your-mirror]/x", "//127.0.0.1/odd/other-port.jsonl"]
    page = "".join(f'<A HREF="{link}">x</A>' for link in [*links.values(), *others])
    write(tmp_path / "served/odd/index.html", page)
    assert names(f"{server.url}/odd/") == list(links)


def test_folders_with_signs_in_their_names_are_listed(server, tmp_path):
    paths = ["C#/f.jsonl", "C/f.jsonl", "a%20b/f.jsonl", "why?/f.jsonl"]
    for path in paths:
        write(tmp_path / "served/top" / path, "{}")
    for top in ("top", "./top"):
        assert sorted(names(f"{server.url}/{top}/**")) == paths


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


STREAMED_KINDS = {
    name: kind
    for name, kind in all_kinds().items()
    if name.endswith("_webdataset") or name in ("jsonl_huggingface", "tfrecord_huggingface")
}


@pytest.mark.parametrize("name", STREAMED_KINDS)
def test_each_format_streams_to_the_bytes_of_a_local_build(project, server, tmp_path, name):
    kind, local = STREAMED_KINDS[name], Project(tmp_path / "served")
    for number in range(2):
        kind.write(local, "in", number, 0)
    local.configure(**kind.dataset(local, "in")).build()
    dataset = kind.dataset(project, f"{server.url}/in")
    dataset["source"]["stream"] = True
    made = project.configure(**dataset).build().made
    assert project.checksums() == local.checksums()
    assert made["downloads"] == ("table" in dataset["source"])

    server.got.clear()
    assert not project.build().jobs
    assert all(path.endswith("/") for path in server.got)


@pytest.fixture
def texts(project, server, tmp_path, monkeypatch):
    """One JSONL file that takes many requests. A bad file would be skipped."""
    monkeypatch.setattr(opening, "STREAM_BUFFER", 1 << 16)
    monkeypatch.setattr("shardwright.core.text_stream.BLOCK_BYTES", 1 << 16)
    monkeypatch.setattr("shardwright.core.text_stream.HEAD_BYTES", 1 << 16)
    monkeypatch.setattr(remote, "PAUSES", (0, 0))
    lines = "".join(f'{{"n": {n}, "text": "{"x" * 500}"}}\n' for n in range(1000))
    source = {"format": "jsonl", "files": f"{server.url}/a.jsonl", "stream": True}
    project.configure(source=source, output={"format": "parquet"}, on_bad_file="skip")
    return write(tmp_path / "served/a.jsonl", lines)


def numbers(project):
    return [n for shard in project.shards() for n in pq.read_table(shard)["n"].to_pylist()]


def test_a_broken_connection_resumes(project, server, texts):
    server.tamper = lambda body: body[:100] if len(server.ranges) % 3 == 2 else body
    project.build()
    assert numbers(project) == list(range(1000))
    starts = [start for start, _ in server.ranges]
    assert any(first == second > 0 for first, second in pairwise(starts))


def test_a_listing_outlasts_a_short_outage(project, server, texts):
    server.outages = 3
    project.build()
    assert numbers(project) == list(range(1000))


def test_ranges_of_two_versions_are_never_mixed(project, server, texts):
    older = {"Last-Modified": "Mon, 01 Jan 2001 00:00:00 GMT"}
    server.range_headers = lambda: older if server.ranges else {}
    with pytest.raises(BuildError, match="a part of another version"):
        project.build()
    assert not list(project.folder.glob("work/data/parts/*"))


def test_a_server_without_ranges_is_read_from_a_copy(project, server, texts):
    server.gives_ranges = False
    project.build()
    assert numbers(project) == list(range(1000))
    assert not any(path.stat().st_size for path in project.folder.glob("work/**/a.jsonl"))


@pytest.mark.parametrize("kind", ["jsonl", "parquet"])
@pytest.mark.parametrize("fault", ["cut off", "changed"])
@pytest.mark.parametrize("at", ["the first request", "the last request"])
def test_a_fault_midway_is_no_bad_file_and_leaves_no_part(
    project, server, texts, tmp_path, kind, fault, at
):
    if kind == "parquet":
        write_parquet(texts, {"n": list(range(1000))}, row_group_size=300)
        project.config["datasets"]["data"]["source"]["format"] = kind
    trial = Project(tmp_path / "trial").configure(**project.config["datasets"]["data"])
    trial.build()
    strikes_at = 1 if at == "the first request" else len(server.ranges)
    server.ranges.clear()

    def tamper(body):
        if len(server.ranges) < strikes_at:
            return body
        if fault == "changed":
            os.utime(texts, (1, 1))
        return body if fault == "changed" else body[:-1]

    server.tamper = tamper
    message = "was changed or removed" if fault == "changed" else "Cannot read http.*broke off"
    with pytest.raises(BuildError, match=message):
        project.build()
    assert not list(project.folder.glob("work/data/parts/*"))
    server.tamper = lambda body: body
    project.build()
    assert numbers(project) == list(range(1000))


def test_parquet_fetches_only_the_wanted_columns(project, server, tmp_path):
    blobs = [random.Random(n).randbytes(20_000) for n in range(200)]
    write_parquet(tmp_path / "served/a.parquet", {"n": list(range(200)), "blob": blobs})
    source = {"format": "parquet", "files": f"{server.url}/a.parquet", "stream": True}
    project.configure(
        source=source, steps=[{"select": ["n"]}], output={"format": "parquet"}
    ).build()
    assert numbers(project) == list(range(200))
    assert sum(length for _, length in server.ranges) < 300_000


def test_no_part_refers_to_a_zip_that_is_gone(project, server, tmp_path, monkeypatch):
    monkeypatch.setattr("shardwright.formats.webdataset.write.LARGE_INPUT", 0)
    local = Project(tmp_path / "served")

    def add(number):
        members = {f"{n}.png": image((number, n), "PNG", (96, 96)) for n in range(3)}
        assert min(map(len, members.values())) > SMALLEST_RANGE
        write_zip(local / f"{number}.zip", members)

    add(0)
    configure(project, "zip", f"{server.url}/*.zip").build()
    project.config["datasets"]["data"]["source"]["stream"] = True
    for number in (1, 2):
        add(number)
        project.build()
    configure(local, "zip", "*.zip").build()
    assert project.checksums() == local.checksums()
    assert not any(path.stat().st_size for path in project.folder.glob("work/**/*.zip"))
