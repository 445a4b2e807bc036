"""The real command on a free port of loopback, and plain HTTP to it."""

import contextlib
import http.client
import json
import os
import subprocess
import sys
from typing import NamedTuple

from support import needed

MARKUP = "<img src=x onerror=alert(1)>"


class Reply(NamedTuple):
    status: int
    headers: object
    content: bytes

    @property
    def json(self):
        return json.loads(self.content)

    @property
    def message(self):
        """Of an error, in any dialect."""
        error = self.json.get("error", self.json)
        return error if isinstance(error, str) else error["message"]


class Server:
    def __init__(self, *arguments, **environment):
        for module in ("starlette", "uvicorn", "msgspec", "prometheus_client"):
            needed(module)
        self.process = subprocess.Popen(
            [sys.executable, "-m", "sequenceprocessing", "serve", "--port", "0", *arguments],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            env={**os.environ, **environment},
        )
        self.log = ""
        for line in self.process.stdout:
            self.log += line
            if line.startswith("serving "):
                self.url = line.split()[-1]
                return
        raise AssertionError(f"it ended with {self.process.wait()}: {self.log}")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        try:
            self.log += self.process.communicate(timeout=120)[0]
        finally:
            self.process.kill()

    def connect(self):
        connection = http.client.HTTPConnection(self.url.removeprefix("http://"), timeout=120)
        return contextlib.closing(connection)

    def ask(self, path, body=None, **headers):
        """A GET if there is no body. Bytes go as they are, and an iterator of them in chunks."""
        content = json.dumps(body).encode() if isinstance(body, (dict, list)) else body
        with self.connect() as connection:
            connection.request("GET" if body is None else "POST", path, content, headers)
            return reply_of(connection)

    def answer(self, path, **body):
        reply = self.ask(path, body or None)
        assert reply.status == 200, reply.content
        return reply.json


def reply_of(connection):
    response = connection.getresponse()
    return Reply(response.status, response.headers, response.read())
