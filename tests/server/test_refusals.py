"""Bad requests, the key, the limits, and starting and stopping."""

import json
import random
import re
import signal
import socket
import time

import pytest
from served import Server, reply_of
from support import needed, posix, python

import sequenceprocessing as sp

SENTENCES = {"source_sentence": "good", "sentences": ["bad", "oslo"]}
CUTTING = {"truncate": True, "truncation_direction": "right"}
RERANK = {
    **{"query": "oslo", "documents": ["bad", {"text": "good"}], "model": "ranks", "top_n": 1},
    **{"return_documents": True, "rank_fields": ["text"]},
    **{"max_tokens_per_doc": 9, "max_chunks_per_doc": 2},
}
# For each route that takes a body: where to send one, and a good one with each of its fields.
REQUESTS = {
    "/v1/embeddings": {"input": ["bad"], "model": "x", "encoding_format": "float", "dimensions": 4},
    "/v1/rerank": RERANK,
    "/v2/rerank": RERANK,
    "/embed": {"inputs": ["bad"], "normalize": True, "prompt_name": "query", "dimensions": 4},
    "/rerank": {"query": "oslo", "texts": ["bad"], "raw_scores": True, **CUTTING},
    "/predict": {"inputs": [["bad"]], "model": "moods", "top_k": 2, "raw_scores": False, **CUTTING},
    "/similarity": {"inputs": SENTENCES, "parameters": {"prompt_name": "query", **CUTTING}},
    "/tokenize": {"inputs": "bad", "model": "ranks", "add_special_tokens": False},
    "/extract": {"inputs": ["we left oslo"], "model": "places", "lines": True},
    "/models/vectors": {"inputs": SENTENCES, "normalize": True, "dimensions": 4, **CUTTING},
    "/models/ranks": {"inputs": [{"text": "oslo", "text_pair": "bad"}], "parameters": {"top_k": 1}},
    "/models/stars": {"inputs": "bad", "parameters": {"function_to_apply": "none"}},
    "/models/places": {"inputs": "oslo", "parameters": {"ignore_labels": ["O"]}},
    "/models/moods/pipeline/text-classification": {"inputs": ["bad"], "parameters": {}},
}
ODD = [
    *(None, True, False, 0, -1, 1, 17, 2**31, 2**70, 0.5, 1e308, [], {}, [[]], [None], [1], [[1]]),
    *("", " ", "\0", "\n\n", "\ud800", "😀", "́", "bad " * 500, "x" * 5000, "[SEP]", "left"),
    *("vectors", "ranks", "moods", "stars", "places", "base64", "sigmoid", "softmax"),
    *([""], ["", ""], [["", ""]], [["a", "b"], ["c"]], ["a", "b", "c"], {"text": ""}, SENTENCES),
]


def mutated(value, chance):
    """With one part, at any depth, replaced or removed."""
    if not (value and isinstance(value, (dict, list))) or chance.random() < 0.1:
        return chance.choice(ODD)
    changed = value.copy()
    key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
    changed[key] = mutated(value[key], chance)
    if chance.random() < 0.15:
        del changed[key]
    return changed


@pytest.fixture(scope="module")
def schema(server):
    return server.answer("/openapi.json")


def described(path):
    """A request's path, as the schema has it."""
    if not path.startswith("/models/"):
        return path
    return "/models/{name}/pipeline/{task}" if "pipeline" in path else "/models/{name}"


def without_id(reply):
    """Each of Cohere's answers has a new one."""
    return re.sub(rb'^{"id":"[^"]*"', b"", reply.content)


def test_every_route_with_a_body_is_tried(schema):
    posted = {path for path, methods in schema["paths"].items() if "post" in methods}
    assert posted == {"/", *map(described, REQUESTS)}


@pytest.mark.parametrize("path", REQUESTS)
def test_no_body_breaks_it_and_every_answer_fits_the_schema(path, server, schema):
    validator = needed("jsonschema").Draft202012Validator
    responses = schema["paths"][described(path)]["post"]["responses"]
    shapes = {key: own["content"]["application/json"]["schema"] for key, own in responses.items()}
    expected, chance = server.ask(path, REQUESTS[path]), random.Random(path)
    statuses = set()
    for _ in range(150):
        body = mutated(REQUESTS[path], chance)
        content = json.dumps(mutated(body, chance) if chance.random() < 0.3 else body).encode()
        if chance.random() < 0.1:
            content = content[: chance.randrange(len(content))] + chance.randbytes(2)
        reply = server.ask(path, content)
        assert reply.status in (200, 400, 404, 413), (content[:300], reply.content)
        shape = shapes["200" if reply.status == 200 else "default"]
        validator({**shape, "components": schema["components"]}).validate(reply.json)
        statuses.add(reply.status)
    assert {200, 400} <= statuses and expected.status == 200
    assert without_id(server.ask(path, REQUESTS[path])) == without_id(expected)


@pytest.mark.parametrize(
    ("path", "body", "status", "message"),
    [
        ("/v1/embeddings", b"{", 400, "body: expected JSON"),
        ("/v1/embeddings", b"[" * 100_000, 400, "body: "),
        ("/v1/embeddings", {}, 400, "missing required field `input`"),
        ("/v1/embeddings", {"input": []}, 400, "input: expected at least one"),
        ("/v1/embeddings", {"input": [3, 4]}, 400, "check_embedding_ctx_length=False"),
        (
            "/v1/embeddings",
            {"input": "a", "dimensions": 17},
            400,
            "dimensions: expected from 1 to 16",
        ),
        ("/v1/embeddings", {"input": ["a"] * 2049}, 413, "2,049 inputs are past the limit"),
        ("/v2/rerank", {"query": "a", "documents": [{}]}, 400, "documents[0]: expected a text"),
        ("/v2/rerank", {"query": "a", "documents": ["b"], "top_n": 0}, 400, "top_n: "),
        ("/embed", {"inputs": ["a", 2]}, 400, "inputs[1]: "),
        ("/embed", {"inputs": "a", "prompt_name": "qery"}, 400, "prompt_name: expected one of"),
        ("/embed", {"inputs": "a", "truncation_direction": "left"}, 400, "on the right only"),
        ("/predict", {"inputs": "a"}, 400, "name one of 'moods', 'stars'"),
        ("/predict", {"inputs": "a", "model": "mood"}, 404, "got 'mood'"),
        ("/predict", {"inputs": ["a", "b"], "model": "moods"}, 400, "pair"),
        ("/predict", {"inputs": ["a", "b", "c"], "model": "moods"}, 400, "a batch such as"),
        ("/tokenize", {"inputs": "a", "model": "moods"}, 400, "has no tokenizer"),
        ("/models/../../etc/hosts", {"inputs": "a"}, 404, "model: expected one of"),
        ("/models/moods", {"inputs": "a", "parameters": {"k": 1}}, 400, "unknown field `k`"),
        ("/v1/chat/completions", {}, 404, "see /openapi.json"),
        ("/embed", None, 405, "no route GET"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_its_cause(path, body, status, message, server):
    reply = server.ask(path, body)
    assert reply.status == status and message in reply.message


def test_a_body_that_says_it_is_too_large_is_refused_unread(server):
    with server.connect() as connection:
        connection.request("POST", "/embed", headers={"Content-Length": 16 * 2**20 + 1})
        assert reply_of(connection).status == 413


def test_the_limits_are_flags_and_no_text_is_logged(paths):
    with Server(paths["vectors"], "--max-inputs", "2", "--max-body-bytes", "1000") as server:
        assert server.ask("/embed", {"inputs": ["secret"] * 3}).status == 413
        assert server.ask("/embed", iter([b'{"inputs": "', b"secret " * 50, b'"}'])).status == 200
        reply = server.ask("/embed", iter([b'{"inputs": "', *[b"secret " * 50] * 3, b'"}']))
        assert reply.status == 413 and "1,000 bytes" in reply.message
        assert server.ask("/rerank", {"query": "secret", "texts": ["a"]}).status == 404
        assert len(server.answer("/", inputs="secret")) == 16
    assert "secret" not in server.log and server.log.count("has cut an input") == 1


def test_the_key(paths, schema):
    with Server(paths["places"], "--api-key", "sesame") as server:
        for path, methods in schema["paths"].items():
            for method in methods:
                reply = server.ask(path, {} if method == "post" else None)
                is_open = method == "get" and path in ("/", "/health")
                assert reply.status == (200 if is_open else 401), path
        for given in ("Bearer sesam", "Bearer sesame2", "Basic sesame", "sesame", "Bearer é"):
            assert server.ask("/info", Authorization=given).status == 401
        assert server.ask("/info", Authorization="bearer sesame").status == 200
    assert "sesame" not in server.log


@posix
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_told_to_stop_it_answers_what_it_has_accepted(number, paths):
    body = b'{"inputs": "we left oslo"}'
    with Server(paths["places"]) as server, server.connect() as connection:
        headers = {"Content-Length": len(body), "Expect": "100-continue"}
        connection.request("POST", "/extract", headers=headers)
        assert b" 100 " in connection.sock.recv(100, socket.MSG_PEEK)
        server.process.send_signal(number)
        with pytest.raises(ConnectionError):
            for _ in range(6000):
                socket.create_connection((connection.host, connection.port)).close()
                time.sleep(0.01)
        connection.send(body)
        assert reply_of(connection).json["entities"][0]["text"] == "oslo"
        assert server.process.wait(120) == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a=x", "a=y"], "two models are called 'a'"),
        (["a="], "expected MODEL or NAME=MODEL"),
        (["x", "--api-key", ""], "api_key: expected at least one character"),
        (["x", "--max-inputs", "0"], "max_inputs"),
        (["x", "--port", "70000"], "--port"),
    ],
)
def test_what_it_does_not_start_with(arguments, message):
    needed("uvicorn")
    result = python("-m", "sequenceprocessing", "serve", *arguments, check=False)
    assert result.returncode == 1 and message in result.stderr


def test_a_port_that_is_taken(server):
    port = server.url.rpartition(":")[2]
    result = python("-m", "sequenceprocessing", "serve", "x", "--port", port, check=False)
    assert result.returncode == 1 and f"cannot listen on port {port}" in result.stderr


@pytest.mark.parametrize(("key", "warns"), [([], True), (["--api-key", "sesame"], False)])
def test_beyond_loopback_it_wants_a_key(key, warns, tmp_path):
    """The model is missing, so it ends before it listens."""
    needed("uvicorn")
    command = ["serve", tmp_path / "missing", "--host", "0.0.0.0", "--port", 0, *key]
    result = python("-m", "sequenceprocessing", *command, check=False)
    assert result.returncode == 1 and ("anyone who can reach" in result.stderr) == warns


@pytest.mark.parametrize(
    ("given", "error", "message"),
    [
        ({}, ValueError, "expected at least one"),
        ([], TypeError, "expected a dict"),
        ({"a": "path"}, TypeError, "a: expected a model"),
        ({"a": sp.Tagger()}, ValueError, "fit"),
    ],
)
def test_what_is_no_set_of_models(given, error, message):
    needed("starlette")
    with pytest.raises(error, match=message):
        sp.server.create_app(given)
