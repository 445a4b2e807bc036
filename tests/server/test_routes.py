"""Each route answers as the same call in Python does, to the last bit where it can."""

import base64
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tiny_checkpoints as tiny
from served import Server
from support import assert_close, checkpoint, needed, python

import sequenceprocessing as sp

TEXTS = [own for own in tiny.SENTENCES if len(own) < 100]
LONG = "we left oslo. the room was good. " * 30


def assert_same(found, expected):
    np.testing.assert_array_equal(np.array(found, np.float32), expected, strict=True)


def sigmoid(logits):
    return 1 / (1 + np.exp(-np.asarray(logits, float)))


def by_label(predictions):
    scores = [own["score"] for own in predictions]
    assert scores == sorted(scores, reverse=True)
    return {own["label"]: own["score"] for own in predictions}


def test_openai_embeddings(server, models):
    found = server.answer("/v1/embeddings", input=TEXTS, model="text-embedding-3-small")
    assert_same([own["embedding"] for own in found["data"]], models.vectors.encode(TEXTS))
    assert [own["index"] for own in found["data"]] == list(range(len(TEXTS)))
    assert found["usage"]["total_tokens"] == sum(models.vectors.count_tokens(TEXTS))
    assert found["model"] == "vectors" and "truncated" not in found


def test_base64_and_dimensions(server, models):
    options = {"encoding_format": "base64", "dimensions": 5}
    (found,) = server.answer("/v1/embeddings", input="bad", **options)["data"]
    vector = np.frombuffer(base64.b64decode(found["embedding"]), "<f4")
    assert_same(vector, models.vectors.encode("bad", dimensions=5))


def test_embed(server, models):
    encode = models.vectors.encode
    assert_same(server.answer("/embed", inputs=TEXTS), encode(TEXTS, normalize=True))
    assert_same(server.answer("/embed", inputs="bad", normalize=False), encode(["bad"]))
    found = server.answer("/embed", inputs=TEXTS, prompt_name="query", dimensions=7)
    assert_same(found, models.vectors.encode_query(TEXTS, normalize=True, dimensions=7))


def test_similarity(server, models):
    found = server.answer("/similarity", inputs={"source_sentence": "good", "sentences": TEXTS})
    assert_close(np.array(found), models.vectors.similarity(["good"], TEXTS)[0], 1e-6)


@pytest.mark.parametrize("path", ["/v1/rerank", "/v2/rerank"])
@pytest.mark.parametrize("top_n", [None, 1, 99])
def test_cohere_rerank(path, top_n, server, models):
    documents = [{"text": TEXTS[0], "page": 7}, *TEXTS[1:]]
    body = {"query": "oslo", "documents": documents, "top_n": top_n, "return_documents": True}
    found = server.answer(path, **body)["results"]
    places, logits = zip(*models.ranks.rank("oslo", TEXTS, top_k=top_n))
    assert [own["index"] for own in found] == list(places)
    assert_close(np.array([own["relevance_score"] for own in found]), sigmoid(logits))
    assert [own["document"]["text"] for own in found] == [TEXTS[i] for i in places]


def test_tokens_for_each_document(server, models):
    body = {"query": "oslo", "documents": ["bad", "the room was good"], "max_tokens_per_doc": 2}
    found = server.answer("/v2/rerank", **body)
    scores = [own["relevance_score"] for own in sorted(found["results"], key=lambda r: r["index"])]
    expected = models.ranks.predict([("oslo", "bad"), ("oslo", "the room")])
    assert_close(np.array(scores), sigmoid(expected))
    assert found["truncated"] == [1]


def test_rerank(server, models):
    found = server.answer("/rerank", query="oslo", texts=TEXTS, raw_scores=True, return_text=True)
    expected = models.ranks.rank("oslo", TEXTS)
    assert found == [{"index": i, "score": score, "text": TEXTS[i]} for i, score in expected]


def test_predict(server, models):
    found = server.answer("/predict", inputs=[[text] for text in TEXTS], model="moods")
    rows = [[by_label(own)[label] for label in models.moods.classes_] for own in found]
    assert_same(rows, models.moods.predict_proba(TEXTS).astype(np.float32))
    assert server.answer("/predict", inputs=TEXTS[0], model="moods", top_k=1) == found[0][:1]
    (stars,) = server.answer("/predict", inputs=TEXTS[0], model="stars")
    assert stars["score"] == models.stars.predict(TEXTS[:1])[0]
    (pair,) = server.answer("/predict", inputs=["oslo", "bad"], model="ranks", raw_scores=True)
    assert pair["score"] == models.ranks.predict([("oslo", "bad")])[0]


def test_tokenize(server, paths):
    (found,) = server.answer("/tokenize", inputs="😀 We left")
    expected = tiny.their_tokenizer(paths["vectors"])("😀 We left", return_offsets_mapping=True)
    assert [own["id"] for own in found] == expected["input_ids"]
    spans = [(own["start"], own["stop"]) for own in found]
    assert spans == [(None, None), *expected["offset_mapping"][1:-1], (None, None)]


def test_extract_answers_as_the_command_does(server, paths):
    texts = ["😀 to oslo zoe", "we left oslo. " * 500, "left"]
    command = ["-m", "sequenceprocessing", "extract", paths["places"]]
    expected = list(map(json.loads, python(*command, stdin="\n".join(texts)).stdout.splitlines()))
    assert len(expected[0]["entities"]) == 2
    assert server.answer("/extract", inputs=texts) == expected
    assert server.answer("/extract", inputs=texts[0]) == expected[0]
    assert server.answer("/extract", inputs="") == {"text": "", "entities": []}


def test_one_texts_labels_come_in_a_nested_list(server):
    expected = server.answer("/predict", inputs="bad", model="moods")
    assert server.answer("/models/moods", inputs="bad") == [expected]


def test_what_is_served(server, models):
    listed = server.answer("/v1/models")["data"]
    kinds = {name: model.kind for name, model in vars(models).items()}
    assert {own["id"]: own["kind"] for own in listed} == kinds
    assert server.answer("/v1/models/ranks") == listed[1]
    info = server.answer("/info")
    assert (info["model_id"], info["max_input_length"]) == ("vectors", 128)
    assert server.answer("/health") == {"status": "ok"}


def test_a_cut_is_told(server, models):
    reply = server.ask("/v1/embeddings", {"input": ["bad", LONG]})
    assert reply.json["truncated"] == [1] and reply.headers["X-Truncated-Inputs"] == "1"
    with pytest.warns(sp.TruncationWarning):
        assert_same(reply.json["data"][1]["embedding"], models.vectors.encode(LONG))
    refused = server.ask("/embed", {"inputs": ["bad", LONG], "truncate": False})
    assert refused.status == 413 and refused.message.startswith("inputs[1]: it has more tokens")
    found = server.answer("/embed", inputs=TEXTS, truncate=False)
    assert_same(found, models.vectors.encode(TEXTS, normalize=True))


def test_windows(paths, models):
    texts = ["bad", LONG, "good", LONG * 2]
    with Server(paths["vectors"], paths["ranks"], "--long", "windows") as server:
        vectors = server.answer("/embed", inputs=texts, normalize=False)
        ranks = server.answer("/rerank", query="oslo", texts=texts, raw_scores=True)
    assert_same(vectors, models.vectors.encode(texts, long="windows"))
    expected = models.ranks.rank("oslo", texts, long="windows")
    assert [(own["index"], own["score"]) for own in ranks] == expected


def test_as_many_texts_as_may_come(server, models):
    texts = [f"the room {i} " * (1 + i % 20) for i in range(2048)]
    assert_same(server.answer("/embed", inputs=texts), models.vectors.encode(texts, normalize=True))


@pytest.mark.parametrize("precision", ["float32", "int8"])
def test_an_answer_does_not_depend_on_what_shares_its_batch(precision, paths, rng):
    texts = [" ".join(rng.choice(tiny.WORDS, rng.integers(1, 40))) for _ in range(300)]
    requests = [texts[start : start + rng.integers(1, 60)] for start in range(0, 300, 2)]
    model = sp.Embedder(paths["vectors"], precision=precision)
    alone = {text: model.encode(text, normalize=True) for text in texts}
    with (
        Server(paths["vectors"], "--precision", precision) as server,
        ThreadPoolExecutor(16) as pool,
    ):
        answers = list(pool.map(lambda own: server.answer("/embed", inputs=own), requests))
    for own, answer in zip(requests, answers):
        assert_same(answer, np.array([alone[text] for text in own]))


def test_models_by_their_names_on_the_hub():
    embedder, tagger = "sentence-transformers/all-MiniLM-L6-v2", "dslim/bert-base-NER"
    checkpoint(embedder), checkpoint(tagger)
    with Server(embedder, f"ner={tagger}", "--precision", "int8") as server:
        vectors = server.answer(f"/models/{embedder}", inputs=TEXTS)
        (entity,) = server.answer("/models/ner", inputs="😀 We left Oslo.")
    assert_same(vectors, sp.Embedder(embedder, precision="int8").encode(TEXTS))
    assert (entity["entity_group"], entity["start"], entity["word"]) == ("LOC", 10, "Oslo")


def test_metrics(server):
    parse = needed("prometheus_client.parser").text_string_to_metric_families

    def value(name, **labels):
        families = parse(server.ask("/metrics").content.decode())
        samples = [own for family in families for own in family.samples if own.labels == labels]
        return sum(own.value for own in samples if own.name == f"sequenceprocessing_{name}")

    def counts():
        return np.array(
            [
                value("request_seconds_count", route="/embed", status="200"),
                value("request_seconds_count", route="/embed", status="400"),
                value("batch_tokens_sum", model="vectors"),
                value("truncated_inputs_total", model="vectors"),
                value("queued_tokens", model="vectors"),
            ]
        )

    before = counts()
    server.answer("/embed", inputs=["bad", LONG])
    server.ask("/embed", {})
    assert list(counts() - before) == [1, 1, 3 + 128, 1, 0]
