"""The commands on pairs, numbers, long texts and searches give what Python does."""

import json
from pathlib import Path

import numpy as np
import pytest
import tiny_checkpoints as tiny

import sequenceprocessing as sp

PAIRS = [(f"the {word} was good", f"we left {word}") for word in tiny.WORDS]
SCORES = [i / 4 for i in range(10)]
SCORED = "query,passage,score\n" + "".join(f"{a},{b},{c}\n" for (a, b), c in zip(PAIRS, SCORES))
LONG = "we left oslo. the room was good. " * 20


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    return tiny.write(tmp_path_factory.mktemp("bare"))


@pytest.fixture(scope="module")
def headed(tmp_path_factory):
    return tiny.write(tmp_path_factory.mktemp("headed"), head=tiny.TEXTS, labels=["x"])


def records(text):
    return list(map(json.loads, text.splitlines()))


@pytest.mark.parametrize("task", ["regressor", "reranker", "embedder"])
def test_train_and_evaluate(task, bare, run):
    options = ["--task", task, "--pretrained", bare, "--epochs", 2, "--seed", 3, "--json"]
    facts = json.loads(run("train", SCORED, "-o", "model", *options).out)
    assert (facts["kind"], facts["sentences"]) == (task, 10)
    if task == "regressor":
        expected = sp.Regressor(pretrained=bare, seed=3).fit(PAIRS, SCORES, epochs=2)
    else:
        expected = getattr(sp, task.title())(bare).fit(PAIRS, SCORES, epochs=2, seed=3)
    scores = expected.evaluate(PAIRS, SCORES)
    assert json.loads(run("evaluate", "model", SCORED, "--json").out) == scores._asdict()
    assert run("evaluate", "model", SCORED).out == f"{scores}\n"
    more = run("train", SCORED, "--resume", "model", "--dev", SCORED, "--epochs", 1, "-o", "more")
    assert f"kind: {task}" in more.out and "dev score" in more.out


def test_tag_writes_a_regressors_numbers(run):
    run("train", SCORED, "--task", "regressor", "--encoder", "bag", "-o", "model")
    expected = sp.Regressor.load("model").predict(PAIRS)
    rows = run("tag", "model", SCORED).out.splitlines()
    assert [row.rpartition(",")[0] for row in rows] == SCORED.splitlines()
    assert [float(row.split(",")[3]) for row in rows[1:]] == pytest.approx(expected, rel=1e-5)
    first = records(run("tag", "model", SCORED, "--json").out)[0]
    given = {"query": PAIRS[0][0], "passage": PAIRS[0][1], "given_score": "0.0"}
    assert first == {**given, "score": pytest.approx(expected[0], rel=1e-5)}


def test_a_classifier_of_pairs(run):
    lines = [{"premise": a, "hypothesis": b, "label": len(a) % 2} for a, b in PAIRS]
    text = "".join(json.dumps(line) + "\n" for line in lines)
    assert "paired with 'hypothesis'" in run("train", text, "--encoder", "bag", "-o", "model").out
    found = [own["predicted"] for own in records(run("tag", "model", text).out)]
    assert found == sp.Classifier.load("model").predict(PAIRS)


def test_stars_get_a_hint(run):
    text = "text,stars\n" + "good room,5\nbad room,1\n" * 5
    assert "--task regressor" in run("train", text, "--encoder", "bag", "-o", "model").err
    assert not run("train", text, "--encoder", "bag", "--task", "classifier", "-o", "model").err


def test_rerank(headed, run):
    passages = ["we left", "the room", "oslo"]
    text = "id,text\n" + "".join(f"p{i},{own}\n" for i, own in enumerate(passages))
    found = records(run("rerank", headed, "zoe", text, "--top-k", 2, suffix=".csv").out)
    assert found == [
        {"id": f"p{i}", "text": passages[i], "index": i, "score": round(score, 4)}
        for i, score in sp.Reranker(headed).rank("zoe", passages, 2)
    ]


def test_embed_with_chunks(bare, run):
    texts = [LONG, "", "the room"]
    lines = "".join(json.dumps({"id": i + 7, "body": own}) + "\n" for i, own in enumerate(texts))
    options = ["--chunks", "chunks.jsonl", "--max-tokens", 30, "--overlap", 4, "--dimensions", 8]
    assert not run("embed", bare, lines, "-o", "v.npy", *options, suffix=".jsonl").err
    embedder = sp.Embedder(bare)
    expected = [
        {"id": i + 7, "index": i, **chunk._asdict()}
        for i, text in enumerate(texts)
        for chunk in embedder.split(text, 30, 4)
    ]
    assert records(Path("chunks.jsonl").read_text("utf-8")) == expected
    vectors = embedder.encode([own["text"] for own in expected], dimensions=8)
    np.testing.assert_array_equal(np.load("v.npy"), vectors)


def test_long_texts_get_one_warning_a_command(bare, run):
    command = ["embed", bare, f"we\n{LONG}\n" * 3, "--batch-size", 1, "-o"]
    (warning,) = run(*command, "cut.npy").err.splitlines()
    assert "3 of 6 texts were longer" in warning
    assert "text 2 is longer" in run(*command, "none.npy", "--long", "error", status=1).err
    assert not Path("none.npy").exists()
    assert not run(*command, "all.npy", "--long", "windows", "--max-length", 20).err
    expected = sp.Embedder(bare, max_length=20).encode(LONG, long="windows")
    np.testing.assert_array_equal(np.load("all.npy")[1], expected)


@pytest.mark.parametrize("as_table", [False, True])
def test_evaluate_a_search(as_table, bare, headed, run):
    queries, documents = zip(*PAIRS)
    lines = (json.dumps({"id": i + 1, "text": own}) + "\n" for i, own in enumerate(documents))
    Path("documents.jsonl").write_text("".join(lines))
    if as_table:
        path, rows = "queries.csv", (f'{own};"{i + 1}, 3"\n;\n' for i, own in enumerate(queries))
        Path(path).write_text("Query;Relevant\n" + "".join(rows))
    else:
        path, rows = "queries.jsonl", enumerate(queries)
        lines = (json.dumps({"text": own, "relevant": [i + 1, 3]}) + "\n" for i, own in rows)
        Path(path).write_text("".join(lines))
    options = ["--documents", "documents.jsonl", "--reranker", headed, "--json"]
    relevant = [[i, 2] for i in range(10)]
    expected = sp.Embedder(bare).evaluate_search(queries, documents, relevant, sp.Reranker(headed))
    assert json.loads(run("evaluate", bare, path, *options).out) == expected._asdict()


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["train", SCORED, "--task", "embedder", "-o", "new"], "--pretrained NAME"),
        (["train", SCORED, "--task", "reranker", "--freeze", "-o", "new"], "cannot take freeze"),
        (["train", "query,passage\na b,c d\ne f,g h\n", "-o", "new"], "try --task embedder"),
        (["train", SCORED + "a b,c d,high\n", "--task", "regressor", "-o", "new"], "line 12"),
        (["embed", "{bare}", "a\n", "--overlap", "3", "-o", "new"], "need --chunks"),
        (["embed", "{bare}", "a\n", "--chunks", "new", "-o", "new"], "overwrite"),
        (["evaluate", "{bare}", SCORED, "--reranker", "{bare}"], "needs --documents"),
        (["rerank", "{bare}", "we", "a\n"], "of kind reranker, got embedder"),
    ],
)
def test_refusals(arguments, complaint, bare, run):
    shown = run(*(part.format(bare=bare) for part in arguments), status=1).err
    assert complaint in shown and shown.count("\n") == 1 and not Path("new").exists()
