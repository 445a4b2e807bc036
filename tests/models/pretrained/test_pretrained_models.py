"""What Embedder, Reranker and the pretrained Tagger and Classifier do around their encoder."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tiny_checkpoints as tiny
from safetensors.numpy import load_file, save_file
from tiny_checkpoints import SENTENCES, TEXTS, TOKENS

import sequenceprocessing as sp
from sequenceprocessing._models import open_model


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    return tiny.write(tmp_path_factory.mktemp("bare"))


@pytest.fixture(scope="module")
def embedder(bare):
    return sp.Embedder(bare)


def test_encode_takes_any_iterable(embedder):
    texts = [f"room {number}" for number in range(1500)]
    vectors = embedder.encode(iter(texts))
    assert vectors.shape == (1500, 16)
    assert vectors.flags.writeable
    np.testing.assert_array_equal(embedder.encode(np.array(texts[-3:])), vectors[-3:])
    np.testing.assert_array_equal(embedder.encode(texts[1100]), vectors[1100])
    assert embedder.encode([]).shape == (0, 16)
    assert np.isfinite(embedder.encode("")).all()


def test_normalize_overrides_the_checkpoint(tmp_path):
    raw = sp.Embedder(tiny.write(tmp_path)).encode(SENTENCES)
    unit = raw / np.linalg.norm(raw, axis=1, keepdims=True)
    np.testing.assert_allclose(sp.Embedder(tmp_path).encode(SENTENCES, True), unit, atol=1e-6)
    tiny.add_modules(tmp_path, "Normalize", pooling_mode="mean")
    np.testing.assert_allclose(sp.Embedder(tmp_path).encode(SENTENCES), unit, atol=1e-6)
    np.testing.assert_array_equal(sp.Embedder(tmp_path).encode(SENTENCES, False), raw)


def test_similarity(embedder):
    vectors = embedder.encode(SENTENCES)
    lengths = np.linalg.norm(vectors, axis=1)
    cosines = vectors @ vectors.T / np.outer(lengths, lengths)
    np.testing.assert_allclose(embedder.similarity(SENTENCES[:2], vectors), cosines[:2], atol=1e-6)
    np.testing.assert_allclose(embedder.similarity(vectors[1], SENTENCES), cosines[1], atol=1e-6)
    assert embedder.similarity(*SENTENCES[:2]) == pytest.approx(cosines[0, 1], abs=1e-6)
    with pytest.raises(ValueError, match="b: expected vectors of width 16"):
        embedder.similarity("we", np.ones((2, 3)))


def test_similarity_takes_no_table_for_its_columns_names(embedder):
    pandas = pytest.importorskip("pandas")
    for table in (pandas.DataFrame({"text": SENTENCES}), pandas.DataFrame(np.ones((2, 16))), {"a"}):
        with pytest.raises(TypeError, match="a: expected texts or their vectors"):
            embedder.similarity(table, "we")


@pytest.mark.parametrize(
    ("texts", "error", "message"),
    [
        (None, TypeError, "expected a list of texts, got a NoneType"),
        (b"bytes", TypeError, "got a bytes"),
        ({"a", "b"}, TypeError, "got a set"),
        (["we", float("nan")], TypeError, r"texts\[1\]: expected a text, got nan"),
        ([["we", "left"]], TypeError, r"texts\[0\]"),
        (["we \ud800"], ValueError, "surrogate"),
    ],
)
def test_bad_texts(embedder, texts, error, message):
    with pytest.raises(error, match=message):
        embedder.encode(texts)


def test_threads_share_an_embedder(embedder):
    batches = [[f"room {i} {j}" * (1 + i % 5) for j in range(40)] for i in range(24)]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(embedder.encode, batches))
    np.testing.assert_array_equal(found, [embedder.encode(batch) for batch in batches])


@pytest.mark.parametrize("group", [2, 3])
def test_the_loss_of_fit_is_that_of_sentence_transformers(tmp_path, group):
    tiny.write(tmp_path, hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0)
    rows = [[f"{word} {other}" for other in tiny.WORDS[:group]] for word in tiny.WORDS]
    peer = tiny.peer("sentence_transformers")
    model = peer.SentenceTransformer(str(tmp_path))
    loss = peer.sentence_transformer.losses.MultipleNegativesRankingLoss(model)
    expected = loss([model.preprocess(list(column)) for column in zip(*rows)], None).item()
    assert sp.Embedder(tmp_path).fit(rows).history_[0].loss == pytest.approx(expected, rel=1e-4)


def test_fit_draws_pairs_together(bare, tmp_path):
    firsts = tiny.WORDS
    seconds = [str(digit) for digit in range(10)]
    embedder = sp.Embedder(bare)
    assert embedder.similarity(firsts, seconds).argmax(1).tolist() != list(range(10))
    embedder.fit(zip(firsts, seconds), epochs=1000, learning_rate=0.003)
    assert embedder.similarity(firsts, seconds).argmax(1).tolist() == list(range(10))
    embedder.save_pretrained(tmp_path)
    theirs = tiny.their_vectors(tmp_path, SENTENCES)
    np.testing.assert_allclose(embedder.encode(SENTENCES), theirs, rtol=0, atol=2e-5)


def test_a_failed_fit_leaves_the_embedder_alone(embedder):
    def interrupt(epoch):
        raise KeyboardInterrupt

    before = embedder.encode("we left")
    with pytest.raises(KeyboardInterrupt):
        embedder.fit([("we", "left"), ("the", "room")], callback=interrupt)
    with pytest.raises(ValueError, match=r"pairs\[1\]: expected 2 texts, got 1"):
        embedder.fit([("we", "left"), ("room",)])
    with pytest.raises(TypeError, match=r"pairs\[0\]: expected a pair of texts, got a str"):
        embedder.fit(["we", "to"])
    np.testing.assert_array_equal(embedder.encode("we left"), before)


@pytest.mark.parametrize("precision", ["float32", "bfloat16", "int8"])
def test_large_logits_rank_apart(tmp_path, precision):
    """A sigmoid would make both of them 1."""
    pairs = [("the room", "was good"), ("the room", "bad"), ("the room", "to oslo")]
    logits = sp.Reranker(tiny.write(tmp_path, head=TEXTS, labels=["score"])).predict(pairs)
    tensors = load_file(tmp_path / "model.safetensors")
    stretch = 2 / np.ptp(logits)
    tensors["classifier.weight"] *= stretch
    tensors["classifier.bias"] = (tensors["classifier.bias"] - logits.min()) * stretch + 18
    save_file(tensors, tmp_path / "model.safetensors")

    reranker = sp.Reranker(tmp_path, precision=precision)
    ranked = reranker.rank("the room", [passage for _, passage in pairs])
    assert [index for index, _ in ranked] == np.argsort(-logits).tolist()
    assert [ranked[0][1], ranked[-1][1]] == pytest.approx([20, 18], abs=0.3)
    assert reranker.rank("the room", ["bad", "bad"], top_k=1)[0][0] == 0
    assert reranker.rank("the room", []) == []


def test_reranker_errors_and_export(tmp_path):
    reranker = sp.Reranker(tiny.write(tmp_path / "in", head=TEXTS, labels=["no", "yes"]))
    with pytest.raises(ValueError, match="one score a pair"):
        reranker.rank("we", ["left"])
    with pytest.raises(TypeError, match=r"pairs\[0\]: expected a pair"):
        reranker.predict(("we", "to"))
    with pytest.raises(ValueError, match=r"pairs\[0\]: expected 2 texts, got 3"):
        reranker.predict([("a", "b", "c")])
    reranker.save_pretrained(tmp_path / "out")
    pairs = [("the room", "was good"), ("we", "left " * 300)]
    theirs = tiny.peer("sentence_transformers").CrossEncoder(str(tmp_path / "out")).predict(pairs)
    np.testing.assert_allclose(reranker.predict(pairs), theirs, rtol=0, atol=1e-4)


def test_a_reranker_that_sentence_transformers_saved(tmp_path):
    folder = tiny.write(tmp_path / "in", head=TEXTS, labels=["no", "yes"])
    theirs = tiny.peer("sentence_transformers").CrossEncoder(folder, max_length=20)
    theirs.save(str(tmp_path / "out"), create_model_card=False)
    pairs = [("the room " * 9, "was good " * 30), ("we", "")]
    ours = sp.Reranker(tmp_path / "out").predict(pairs)
    np.testing.assert_allclose(ours, theirs.predict(pairs), rtol=0, atol=1e-4)


def test_a_word_with_no_piece_shifts_nothing(tmp_path):
    tagger = sp.Tagger.from_pretrained(tiny.write(tmp_path, head=TOKENS, labels=list("xyz")))
    sentences = [["a", "\u200b", "b"], [], ["\x10"]]
    assert [len(labels) for labels in tagger.predict(sentences)] == [3, 0, 1]
    expected = tiny.their_word_logits(tmp_path, [["a", "[UNK]", "b"]])[0]
    tiny.assert_same_logits(tagger.predict_proba(sentences)[0], expected, 1e-4)


@pytest.mark.parametrize("family", ["bert", "roberta", "xlm-roberta"])
def test_offsets_are_the_callers_whatever_the_tokenizer_drops(tmp_path, family):
    tagger = sp.Tagger.from_pretrained(tiny.write(tmp_path, family, TOKENS, ["NOUN", "VERB"]))
    for first in ("😀", "\x10", "…"):
        entities = tagger.extract(f"{first} Zoe\u0308 left")
        assert [(entity.start, entity.end) for entity in entities[-2:]] == [(2, 6), (7, 11)]


@pytest.mark.parametrize("positions", [8, 11, 34])
def test_windows_give_each_word_its_first_piece_with_context(tmp_path, rng, positions):
    folder = tiny.write(tmp_path, head=TOKENS, positions=positions)
    featurizer = sp.Tagger.from_pretrained(folder)._network.featurizer
    tokenizer = tiny.peer().AutoTokenizer.from_pretrained(folder)
    sentences = [
        ["".join(rng.choice(list("acdfg"), rng.choice([1, 1, 2, 3, 50]))) for _ in range(count)]
        for count in range(40)
    ]
    batch = featurizer.collate(featurizer.encode(sentences))
    firsts = [word[0] for words in sentences for word in words]
    assert tokenizer.convert_ids_to_tokens(batch["ids"][batch["firsts"]].tolist()) == firsts
    assert (np.diff(batch["firsts"]) > 0).all()
    assert batch["lengths"].max() == positions - 2
    assert batch["lengths"].sum() == len(batch["ids"])

    (example,) = featurizer.encode([["a"] * 200])
    room = positions - 4
    places = np.array(example.rows)[room:-room] % (room + 2) - 1
    assert room // 8 <= places.min() <= places.max() < room - room // 8


def test_fine_tuning_learns_past_the_limit(bare, rng):
    sentences = [rng.choice(tiny.WORDS, count).tolist() for count in (5, 9, 300, 7)]
    tags = [["B-LOC" if word == "oslo" else "O" for word in words] for words in sentences]
    tagger = sp.Tagger(pretrained=bare, learning_rate=0.005).fit(sentences, tags, epochs=150)
    assert tagger.predict(sentences) == tags
    tagger.fit([["zoe"]], [["B-PER"]], epochs=1, warm_start=True)
    assert tagger.classes_ == ["B-LOC", "O", "B-PER"]
    assert tagger.score(sentences, tags) > 0.9


@pytest.mark.parametrize("labels", [[0, 1, 2, 0], [["a"], ["a", "b"], [], ["b"]]])
def test_a_frozen_encoder_stays_as_it_was(bare, embedder, tmp_path, labels):
    texts = ["good", "we left oslo", "0123456789", "the room was bad"]
    classifier = sp.Classifier(pretrained=bare, freeze=True, learning_rate=0.2).fit(texts, labels)
    assert classifier.predict(texts) == labels
    state = classifier.state_dict()
    for name, weight in embedder.state_dict().items():
        np.testing.assert_array_equal(state[name], weight)

    classifier.save_pretrained(tmp_path)
    ours = classifier.predict_proba(texts)
    exponentials = np.exp(tiny.their_vectors(tmp_path, texts))
    whole = 1 + exponentials if isinstance(labels[0], list) else exponentials.sum(1, keepdims=True)
    np.testing.assert_allclose(ours, exponentials / whole, atol=1e-4)
    np.testing.assert_array_equal(open_model(str(tmp_path)).predict_proba(texts), ours)
    anew = sp.Classifier(pretrained=tmp_path, freeze=True, learning_rate=0.2).fit(texts, labels)
    assert anew.predict(texts) == labels
    assert anew.state_dict()["classifier.weight"].shape[1] == 16


def test_a_frozen_head_is_served_the_vectors_that_it_was_trained_on(bare, embedder):
    texts = [f"{first} {second}" for first in tiny.WORDS for second in tiny.WORDS]
    labels = np.arange(100) // 20
    classifier = sp.Classifier(pretrained=bare, freeze=True, batch_size=100)
    classifier.fit(texts, labels, dev=(texts, labels), epochs=30)
    assert classifier.score(texts, labels) == max(epoch.dev_score for epoch in classifier.history_)

    vectors = embedder.encode(texts, normalize=True).astype(float)
    residuals = vectors - vectors.reshape(5, 20, 16).mean(1)[labels]
    scatter = residuals.T @ residuals
    state = classifier.state_dict()
    matrix = state["whitening.weight"]
    shrunk = np.eye(16) + scatter / (7 * np.trace(scatter) / 16)
    np.testing.assert_allclose(matrix @ shrunk @ matrix, np.eye(16), atol=1e-5)
    np.testing.assert_allclose(matrix @ vectors.mean(0), -state["whitening.bias"], atol=1e-5)

    # With no steps to speak of, the loss is that of the served model.
    classifier.set_params(learning_rate=0).fit(texts, labels, epochs=1)
    served = -np.log(classifier.predict_proba(texts)[np.arange(100), labels]).mean()
    assert classifier.history_[0].loss == pytest.approx(served, abs=1e-5)
    classifier.fit(texts[::3], labels[::3], epochs=1, warm_start=True)
    np.testing.assert_array_equal(classifier.state_dict()["whitening.weight"], matrix)


def test_a_run_resumes_from_its_checkpoint(bare, tmp_path):
    def fit(**options):
        classifier = sp.Classifier(pretrained=bare, epochs=3, batch_size=2)
        return classifier.fit(SENTENCES, list("abcabc"), **options)

    def interrupt(epoch):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit(checkpoint=tmp_path / "run", callback=interrupt)
    epochs = []
    resumed = fit(checkpoint=tmp_path / "run", callback=epochs.append)
    assert len(epochs) == 2
    np.testing.assert_array_equal(resumed.predict_proba(SENTENCES), fit().predict_proba(SENTENCES))


def test_a_name_opens_as_its_head_says(bare, embedder, tmp_path):
    embedder.save(tmp_path / "file")
    names = [
        bare,
        tmp_path / "file",
        tiny.write(tmp_path / "words", head=TOKENS),
        tiny.write(tmp_path / "texts", head=TEXTS),
        tiny.write(tmp_path / "pairs", head=TEXTS, labels=["score"]),
    ]
    kinds = [open_model(str(name)).kind for name in names]
    assert kinds == ["embedder", "embedder", "tagger", "classifier", "reranker"]


@pytest.mark.parametrize("freeze", [False, True])
def test_a_crf_on_a_pretrained_encoder(bare, freeze, tmp_path):
    words = [["the", "cat", "sat"], ["cat"]]
    labels = [["B-x", "I-x", "O"], ["B-x"]]
    training = {} if freeze else {"learning_rate": 0.003, "epochs": 20}
    tagger = sp.Tagger(pretrained=bare, crf=True, freeze=freeze, **training)
    tagger.fit(words * 16, labels * 16, dev=(words, labels)).save(tmp_path / "model")
    loaded = sp.Tagger.load(tmp_path / "model")
    assert loaded.predict(words) == labels
    assert loaded.state_dict()["crf.transitions"][0, 1] > 0
    with pytest.raises(ValueError, match="no CRF head"):
        loaded.save_pretrained(tmp_path / "folder")


@pytest.mark.parametrize("precision", ["int8", "bfloat16", "float16"])
def test_a_pickle_at_a_reduced_precision_answers_alike(bare, precision):
    embedder = sp.Embedder(bare, precision=precision)
    copy = pickle.loads(pickle.dumps(embedder))
    np.testing.assert_array_equal(copy.encode(SENTENCES), embedder.encode(SENTENCES))
