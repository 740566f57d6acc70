"""An S3 server on loopback."""

import logging
import os
import threading
import uuid

import fsspec
import pytest


class Server:
    """It notes each request that changes the store, and lets `before_change` refuse one."""

    def __init__(self):
        from moto.server import create_backend_app
        from werkzeug.serving import make_server

        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self._s3 = create_backend_app("s3")
        self._http = make_server("127.0.0.1", 0, self._answer, threaded=True)
        self._turn = threading.Lock()
        self.endpoint = f"http://127.0.0.1:{self._http.port}"
        threading.Thread(target=self._http.serve_forever, daemon=True).start()
        self.forget()

    def forget(self):
        self.changes = []
        """The path of each, with the bytes that it carried."""
        self.before_change = lambda path: None
        """It may return the status to answer with."""

    def _answer(self, request, respond):
        with self._turn:
            if request["REQUEST_METHOD"] not in ("GET", "HEAD"):
                size = int(request.get("CONTENT_LENGTH") or 0)
                if status := self.before_change(request["PATH_INFO"]):
                    respond(f"{status} Refused", [("Connection", "close")])
                    code = "AccessDenied" if status == 403 else "BadDigest"
                    return [f"<Error><Code>{code}</Code><Message>No</Message></Error>".encode()]
                self.changes.append((request["PATH_INFO"], size))
            return self._s3(request, respond)


@pytest.fixture(scope="session")
def s3_server():
    return Server()


class Bucket:
    def __init__(self, endpoint):
        import boto3

        self.client = boto3.Session().client("s3", endpoint_url=endpoint)
        self.name = f"b{uuid.uuid4().hex}"
        self.url = f"s3://{self.name}"
        self.client.create_bucket(Bucket=self.name)

    def put(self, key, data):
        self.client.put_object(Bucket=self.name, Key=key, Body=data)

    def mirror(self, folder):
        for path in folder.rglob("*.*"):
            self.put(str(path.relative_to(folder.parent)), path.read_bytes())


@pytest.fixture
def bucket(s3_server, monkeypatch):
    """Nothing of the user's own is used, and no request can go anywhere but to the server."""
    endpoint = s3_server.endpoint
    s3_server.forget()
    for name in list(os.environ):
        if name.startswith(("AWS_", "FSSPEC_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setitem(fsspec.config.conf, "s3", {"endpoint_url": endpoint})
    for name, value in {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "BOTO_CONFIG": os.devnull,
        "FSSPEC_CONFIG_DIR": os.devnull,
    }.items():
        monkeypatch.setenv(name, value)
    return Bucket(endpoint)
