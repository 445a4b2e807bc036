"""Dask's workers give what one process gives. The cluster is local, and on loopback."""

import os
import signal
import sys
import types

import numpy as np
import pytest
import tiny_checkpoints as tiny
from support import assert_close

import sequenceprocessing as sp
from sequenceprocessing import distributed
from sequenceprocessing._models.training import accumulation

dask = pytest.importorskip("distributed")
bag = pytest.importorskip("dask.bag")
pytestmark = pytest.mark.heavy

_rng = np.random.default_rng(0)
WORDS = [[f"w{i}" for i in _rng.integers(200, size=n)] for n in _rng.integers(1, 9, 50)]
TAGS = [["even" if int(word[1:]) % 2 == 0 else "odd" for word in words] for words in WORDS]
SMALL = {"embedding_dim": 16, "hidden_size": 8, "epochs": 2, "batch_size": 16}


@pytest.fixture(scope="module")
def client():
    cluster = dask.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
    )
    with cluster, dask.Client(cluster) as connected:
        yield connected


@pytest.fixture(scope="module")
def tagger():
    return sp.Tagger(**SMALL).fit(WORDS, TAGS)


def test_apply_keeps_the_order_of_a_bag(client, tagger):
    sentences = bag.from_sequence(WORDS, npartitions=7)
    assert distributed.apply(tagger, "predict", sentences).compute() == tagger.predict(WORDS)
    few = sentences.filter(lambda words: words in WORDS[20:23])  # most partitions are empty
    found = distributed.apply(tagger, "predict_proba", few).compute()
    assert_close(found, tagger.predict_proba(WORDS[20:23]), 0)


def test_apply_keeps_the_index_of_a_series_and_passes_options(client, tmp_path):
    frames = pytest.importorskip("dask.dataframe", exc_type=ImportError)
    embedder = sp.Embedder(tiny.write(tmp_path))
    texts = pytest.importorskip("pandas").Series(tiny.SENTENCES, [9, 3, 3, 7, 1, 0], name="text")
    series = frames.from_pandas(texts, npartitions=3, sort=False)
    found = distributed.apply(embedder, "encode", series, normalize=True).compute()
    assert found.index.equals(texts.index) and found.name == "text"
    assert_close(np.stack(found.tolist()), embedder.encode(tiny.SENTENCES, normalize=True), 0)


def test_a_worker_loads_a_model_once(client):
    def count_loads():
        usual = sp.Classifier.__setstate__
        sp.Classifier.loads = 0

        def counted(model, state):
            type(model).loads += 1
            usual(model, state)

        sp.Classifier.__setstate__ = counted

    client.run(count_loads)
    classifier = sp.Classifier(**SMALL).fit(WORDS, [tags[0] for tags in TAGS])
    lazy = distributed.apply(classifier, "predict", bag.from_sequence(WORDS, npartitions=25))
    assert set(client.run(lambda: sp.Classifier.loads).values()) == {0}
    assert lazy.compute() == lazy.compute() == classifier.predict(WORDS)
    assert max(client.run(lambda: sp.Classifier.loads).values()) == 1


def test_apply_outlives_a_worker(client, tagger, tmp_path):
    killed = tmp_path / "killed"

    def kill_once(number):
        if number == 30 and not killed.exists():
            killed.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return WORDS[number]

    sentences = bag.from_sequence(range(len(WORDS)), npartitions=10).map(kill_once)
    assert distributed.apply(tagger, "predict", sentences).compute() == tagger.predict(WORDS)
    assert killed.exists()
    client.wait_for_workers(2)


def alike(one, many):
    """Adam divides by the gradient's size, so it enlarges the rounding of one that is nearly 0."""
    assert [e.loss for e in many.history_] == pytest.approx([e.loss for e in one.history_], 1e-5)
    assert_close(many.state_dict(), one.state_dict(), 1e-4)


def test_fit_takes_the_steps_of_one_process(client):
    options = {"y": TAGS, "sample_weight": np.arange(50) + 1, "dev": 0.02}  # the last batch is of 1
    options["precision"] = "float32"
    one = sp.Tagger(dropout=0, **SMALL).fit(WORDS, **options)
    many = sp.Tagger(dropout=0, **SMALL)
    with dask.get_task_stream(client) as stream:
        assert distributed.fit(many, WORDS, client, **options) is many
    assert len({task["worker"] for task in stream.data}) == 2
    alike(one, many)


def test_fine_tuning_takes_the_steps_of_one_process(client, tmp_path):
    settings = {"pretrained": tiny.write(tmp_path, "mpnet"), "dropout": 0, "epochs": 2}
    labels = [[0], [0, 1], [], [1], [0], [1]]
    one = sp.Classifier(**settings).fit(tiny.SENTENCES, labels)
    alike(one, distributed.fit(sp.Classifier(**settings), tiny.SENTENCES, client, y=labels))


def test_fit_outlives_a_worker(client):
    def trained(**options):
        return distributed.fit(sp.Tagger(**SMALL), WORDS, client, y=TAGS, **options).state_dict()

    def die_in_next_job():
        distributed._Job.__setstate__ = lambda *_: os.kill(os.getpid(), signal.SIGKILL)

    def doom_one(epoch):
        if client.run(os.getpid) == before:
            client.run(die_in_next_job, workers=[min(before)])

    before = client.run(os.getpid)
    assert_close(trained(), trained(callback=doom_one), 0)
    client.wait_for_workers(2)
    assert len(set(client.run(os.getpid).values()) - set(before.values())) == 1


def test_unused_parameters_and_rows_are_left_alone(client):
    def build():
        g = sp.Graph("float64")
        table = g.parameter("table", np.arange(8).reshape(4, 2))
        g.parameter("unused", np.ones(3))
        rows = sp.take(table, g.input("ids", (None,), dtype="int64"))
        loss = sp.Tanh()(rows @ g.parameter("w", np.eye(2) / 9)).mean()
        return g, loss, sp.AdamW(g, lr=0.1, weight_decay=0.5, sparse=True)

    one, loss, optimizer = build()
    many, same_loss, same_optimizer = build()
    program = one.compile(loss, training=True)
    accumulator = accumulation.Accumulator(many, same_loss)
    for ids in ([0, 1, 1, 0], [2, 0, 2, 2]):
        optimizer.step(program, {"ids": ids})
        halves = [
            accumulation.MicroBatch({"ids": np.array(half)}, 0.5) for half in (ids[:2], ids[2:])
        ]
        accumulator.apply(accumulator.at_once(halves, distributed._Workers(client)), same_optimizer)
    found = many.state_dict()
    assert_close(found, one.state_dict())
    assert found["unused"].tolist() == [1, 1, 1] and found["table"][3].tolist() == [6, 7]


def test_misuse_is_named(client, tagger, monkeypatch):
    sentences = bag.from_sequence(WORDS, npartitions=1)
    with pytest.raises(ValueError, match="a Tagger has no method 'encode'"):
        distributed.apply(tagger, "encode", sentences)
    with pytest.raises(TypeError, match="expected a Dask Bag or Series, got list"):
        distributed.apply(tagger, "predict", WORDS)
    with pytest.raises(ValueError, match="an answer for each of 50 items, got one dict"):
        distributed.apply(tagger, "onnx_inputs", sentences).compute()
    with pytest.raises(TypeError, match="client"):
        distributed.fit(sp.Tagger(), WORDS, None, y=TAGS)
    with pytest.raises(TypeError, match="expected a Tagger, a Classifier or a Regressor"):
        distributed.fit(types.SimpleNamespace(), WORDS, client)
    monkeypatch.setitem(sys.modules, "dask", None)
    with pytest.raises(ImportError, match=r"pip install 'sequenceprocessing\[dask\]'"):
        distributed.apply(tagger, "predict", sentences)
