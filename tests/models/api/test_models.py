"""Tagger and Classifier."""

import itertools
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import assert_close, corpus

import sequenceprocessing as sp
from sequenceprocessing._cli.demo import generate
from sequenceprocessing._models.network.parts import Head
from sequenceprocessing._models.settings import Settings
from sequenceprocessing._models.tasks.tagging import Tagging

SENTENCES = generate(400)
TRAIN, TEST = SENTENCES[:300], SENTENCES[300:]
SMALL = {"embedding_dim": 32, "hidden_size": 24, "dim_feedforward": 32}
ENCODERS = ["rnn", "gru", "lstm", "transformer"]


def fitted(*data, encoder="lstm", epochs=8, **options):
    return sp.Tagger(encoder, **SMALL).fit(
        *(data or [TRAIN]), epochs=epochs, batch_size=8, progress=False, **options
    )


@pytest.fixture(scope="module")
def tagger():
    return fitted()


@pytest.mark.parametrize("encoder", ENCODERS)
def test_each_encoder_learns_from_context(encoder):
    assert fitted(encoder=encoder, epochs=15).evaluate(TEST).span_f1 > 0.95
    X, y = (
        [s.words for s in SENTENCES],
        ["stop" if "via" in s.words else "direct" for s in SENTENCES],
    )
    classifier = sp.Classifier(encoder, **SMALL).fit(X[:300], y[:300], batch_size=8, progress=False)
    scores = classifier.evaluate(X[300:], y[300:])
    assert scores.accuracy > 0.95 and scores.span_f1 is None
    assert classifier.predict_proba([[], ["via"]]).shape == (2, 2) and classifier.predict([]) == []


def test_what_it_predicts(tagger):
    sentences = [["list", "trains", "to", "oslo"], []]
    labels, probabilities = tagger.predict(sentences), tagger.predict_proba(sentences)
    assert labels == [["O", "O", "O", "B-destination"], []]
    assert tagger.predict_spans(sentences) == [[("destination", 3, 4)], []]
    assert_close(probabilities[0].sum(1), np.ones(4), 1e-6)
    assert tagger.predict_with_confidence(sentences)[0][3] == (
        "B-destination",
        probabilities[0][3, tagger.classes_.index("B-destination")],
    )
    assert (
        tagger.predict([]) == [] and len(tagger.predict([["new", "\ud800", ""] * 700])[0]) == 2100
    )


@pytest.mark.parametrize("encoder", ["lstm", "transformer"])
def test_a_sentence_does_not_depend_on_its_batch(encoder):
    tagger, short = fitted(encoder=encoder, epochs=1), ["to", "lima"]
    assert_close(
        tagger.predict_proba([TEST[0].words, short])[1], tagger.predict_proba([short])[0], 1e-5
    )


@pytest.mark.parametrize(
    "letters", ["abcdefghik", "абвгдежзик", "αβγδεζηθικ", "的一是不了人我在有他"]
)
def test_unseen_words_are_known_by_their_endings(letters, rng):
    def draw(count):
        kinds = rng.integers(2, size=(count, 3))
        words = [
            ["".join(rng.choice(list(letters), 5)) + letters[2 * k : 2 * k + 2] for k in row]
            for row in kinds
        ]
        return words, np.array(["NOUN", "VERB"])[kinds].tolist()

    assert fitted(*draw(200)).evaluate(*draw(100)).accuracy > 0.95


def decoded(classes, scores):
    """What a tagger's head makes of given scores."""
    g = sp.Graph("float64")
    x, lengths = g.input("x", scores.shape), g.input("lengths", (1,), dtype="int64")
    task = Tagging(Settings())
    task.restore({"classes": classes})
    labels = task.build(g, Head(), x, lengths)["labels"]
    g.load_state_dict({"output.weight": np.eye(len(classes)), "output.bias": [0] * len(classes)})
    return g.compile(labels).run({"x": scores, "lengths": [len(scores)]}).tolist()


def test_a_thousand_labels_over_a_long_sentence_are_well_formed(rng):
    classes = ["O", *(f"{role}-{kind}" for kind in range(250) for role in "BIES")]
    labels = [classes[i] for i in decoded(classes, rng.standard_normal((2000, 1001)))]
    covered = sum(end - start for _, start, end in sp.metrics.spans(labels, strict=True))
    assert covered == 2000 - labels.count("O") > 1900


@pytest.mark.parametrize(
    "classes", [["O", "B-a", "I-a", "B-b", "I-b"], ["O", "B-a", "I-a", "E-a", "S-a"]]
)
def test_decoding_finds_the_best_well_formed_labels(classes, rng):
    def well_formed(path):
        labels = [classes[i] for i in path]
        written = ["O"] * len(path)
        for kind, start, end in sp.metrics.spans(labels):
            roles = (
                "B" + "I" * (end - start - 1)
                if "B-b" in classes
                else "S"
                if end - start == 1
                else "B" + "I" * (end - start - 2) + "E"
            )
            written[start:end] = [f"{role}-{kind}" for role in roles]
        return written == labels

    paths = [path for path in itertools.product(range(5), repeat=4) if well_formed(path)]
    for scores in rng.standard_normal((50, 4, 5)):
        best = max(paths, key=lambda path, scores=scores: scores[range(4), path].sum())
        assert decoded(classes, scores) == list(best)


def test_spans_that_open_with_i_are_taught_well_formed():
    tagger = fitted([["to", "new", "york"]] * 40, [["O", "I-LOC", "I-LOC"]] * 40)
    assert tagger.predict([["to", "new", "york"]]) == [["O", "B-LOC", "I-LOC"]]


def test_ioe_labels_are_not_forced_into_bio():
    words, labels = [["new", "york", "or", "oslo"]], [["I-LOC", "E-LOC", "O", "E-LOC"]]
    assert fitted(words * 40, labels * 40).predict(words) == labels


def test_a_gold_label_that_is_no_tag_is_a_missed_span(tagger):
    scores = tagger.evaluate([["trains", "to", "oslo"]], [["MISC", "O", "B-destination"]])
    assert (scores.accuracy, scores.span_precision, scores.span_recall) == (2 / 3, 1, 0.5)


class Narrow(sp.Tagger):
    def __init__(self):
        super().__init__(hidden_size=4)


def test_a_subclass_saves_and_pickles(tmp_path):
    Narrow().fit(TRAIN[:5], epochs=1, progress=False).save(tmp_path / "model")
    loaded = pickle.loads(pickle.dumps(Narrow.load(tmp_path / "model")))
    assert repr(loaded) == "Narrow(encoder='lstm', hidden_size=4)"
    with pytest.raises(AttributeError, match="fixed"):
        loaded.dropout = 0


@pytest.mark.parametrize("encoder", ENCODERS)
def test_one_seed_gives_one_file_at_any_thread_count(encoder, tmp_path):
    files = []
    for seed, threads in ((0, 1), (0, 2), (0, 3), (1, 1)):
        sp.set_num_threads(threads)
        sp.Tagger(encoder, seed).fit(TRAIN[:100], epochs=1, progress=False).save(tmp_path / "model")
        files.append((tmp_path / "model").read_bytes())
    assert files[0] == files[1] == files[2] != files[3]


def test_the_best_epoch_is_kept():
    X, y = [s.words for s in SENTENCES], [[label.lower() for label in s.labels] for s in SENTENCES]
    misleading = X[:50], [["o"] * len(words) for words in X[:50]]
    tagger = sp.Tagger(**SMALL).fit(X, y, dev=misleading, epochs=20, batch_size=100, progress=False)
    scores = [epoch.dev_score for epoch in tagger.history_]
    assert tagger.evaluate(*misleading).accuracy == max(scores) > scores[-1]


def test_training_goes_on_from_a_file(tagger, tmp_path):
    tagger.save(tmp_path / "model")
    loaded, extra = (
        sp.Tagger.load(tmp_path / "model"),
        [sp.Sentence(["by", "zeppelin"], ["O", "B-craft"])],
    )
    assert loaded.evaluate(extra).accuracy <= 0.5
    loaded.fit(TRAIN[:3] + extra * 3, epochs=15, warm_start=True, progress=False)
    assert loaded.classes_ == [*tagger.classes_, "B-craft"]
    assert loaded.evaluate(TEST + extra).accuracy > 0.97 and loaded.evaluate(extra).accuracy == 1
    assert loaded.fit(extra, progress=False).classes_ == ["B-craft", "O"]


@pytest.mark.parametrize(("precision", "share"), [("bfloat16", 0.6), ("int8", 0.4)])
def test_reduced_precision(precision, share, tagger, tmp_path):
    usual = sp.Tagger().fit(TRAIN, epochs=1)
    usual.save(tmp_path / "full")
    usual.save(tmp_path / "small", precision=precision)
    assert (tmp_path / "small").stat().st_size < share * (tmp_path / "full").stat().st_size
    tagger.save(tmp_path / "full")
    tagger.save(tmp_path / "small", precision=precision)
    served = sp.Tagger.load(tmp_path / "full", precision=precision)
    assert served.get_params() == {**tagger.get_params(), "precision": precision}
    exact = np.concatenate(tagger.predict_proba(TEST))
    for model in (served, sp.Tagger.load(tmp_path / "small"), pickle.loads(pickle.dumps(served))):
        assert 0 < abs(np.concatenate(model.predict_proba(TEST)) - exact).max() < 0.05
    assert served.fit(TRAIN, epochs=1, warm_start=True).evaluate(TEST).accuracy > 0.97
    with pytest.raises(ValueError, match="precision: expected one of"):
        sp.Tagger.load(tmp_path / "full", precision="int4")


def test_a_prediction_is_one_run_of_a_program(tagger, monkeypatch):
    results = []
    run = sp.Program.run

    def recorded(*given):
        results.append(run(*given))
        return results[-1]

    monkeypatch.setattr(sp.Program, "run", recorded)
    for sentences in (TEST[:1], TEST[:9]):
        tagger.predict(sentences)
    assert [[array.dtype.kind for array in outputs] for outputs in results] == [["i"], ["i", "i"]]


def test_threads_may_be_the_first_to_ask(tagger):
    methods = ["predict", "predict_with_confidence", "predict_spans", "evaluate"] * 3
    expected = [getattr(tagger, method)(TEST[:9]) for method in methods]
    with ThreadPoolExecutor(6) as pool:
        for _ in range(5):
            fresh = pickle.loads(pickle.dumps(tagger))
            answers = [pool.submit(getattr(fresh, method), TEST[:9]) for method in methods]
            assert [answer.result() for answer in answers] == expected


def test_threads_and_pickles(tagger):
    serial = tagger.predict_proba(TEST)
    with ThreadPoolExecutor(4) as pool:
        assert_close(list(pool.map(tagger.predict_proba, [TEST] * 12)), [serial] * 12, 0)
    assert_close(pickle.loads(pickle.dumps(tagger)).predict_proba(TEST), serial, 0)


@pytest.mark.parametrize(
    ("mistake", "complaint"),
    [
        (lambda t: t.predict(["show", "me"]), "flat list"),
        (lambda t: t.predict("show me"), "list of sentences"),
        (lambda t: t.predict([[1]]), "expected strings"),
        (lambda t: t.fit([]), "empty"),
        (lambda t: t.fit([["a"]]), "sentence 1: a tagger needs a label"),
        (lambda t: t.fit([["a"]], [["O", "O"]]), "each of 1 words"),
        (lambda t: t.fit([["a"]], ["O"]), "list of strings"),
        (lambda t: t.fit(TRAIN, epochs=0), "epochs"),
        (lambda t: t.fit(TRAIN, dev=[["a"]]), "dev: sentence 1"),
        (lambda t: sp.Tagger().predict([]), "not trained"),
        (lambda t: sp.Tagger("cnn"), "encoder"),
        (lambda t: sp.Tagger("transformer", num_heads=3), "heads"),
        (lambda t: sp.Classifier().fit(TRAIN), "a label for each sentence"),
    ],
)
def test_mistakes(mistake, complaint, tagger):
    before = tagger.predict(TEST)
    with pytest.raises((ValueError, TypeError), match=complaint):
        mistake(tagger)
    assert tagger.predict(TEST) == before


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("files", "field", "least"),
    [("slot-atis-en-{}.txt", "span_f1", 0.965), ("en_atis-ud-{}.conllu", "accuracy", 0.985)],
)
def test_accuracy_of_the_defaults(files, field, least):
    train, dev, test = (
        sp.read_corpus(corpus(files.format(part))) for part in ("train", "dev", "test")
    )
    assert getattr(sp.Tagger().fit(train, dev=dev, progress=False).evaluate(test), field) >= least
