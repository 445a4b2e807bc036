"""Counting, splitting, and what `long=` does with more than a model reads."""

import pickle
import random
import warnings

import numpy as np
import pytest
import tiny_checkpoints as tiny
from support import assert_close

import sequenceprocessing as sp

LONG = "We left Oslo. The room was good, the room was bad!\n\n" * 9 + "To Zoe."
SHORT = "the room"
pytestmark = pytest.mark.filterwarnings("error::sequenceprocessing.TruncationWarning")


@pytest.fixture(scope="module", params=["bert", "roberta", "xlm-roberta"])
def bare(request, tmp_path_factory):
    return tiny.write(tmp_path_factory.mktemp("bare"), request.param, positions=34)


@pytest.fixture(scope="module")
def embedder(bare):
    return sp.Embedder(bare)


def with_head(folder, labels):
    return tiny.write(folder, head=tiny.TEXTS, labels=labels, positions=34)


def random_text(rng):
    parts = [*tiny.WORDS, " ", " ", " ", ". ", "\n", "\n\n", "\r\n", "  ", "😀", "北京", "x" * 70]
    return "".join(rng.choices(parts, k=rng.choice([0, 3, 40, 300])))


def test_counts_are_the_tokenizers_own(bare, embedder):
    texts = [SHORT, "", LONG, LONG * 500]
    expected = list(map(len, tiny.their_tokenizer(bare)(texts)["input_ids"]))
    assert embedder.count_tokens(texts) == expected
    assert embedder.count_tokens(LONG) == expected[2]
    assert embedder.count_tokens(["room"], prompt="the ") == expected[:1]


def test_every_pretrained_model_counts(tmp_path):
    folder = with_head(tmp_path / "texts", ["score"])
    tokenizer = tiny.their_tokenizer(folder)
    expected = [len(tokenizer(*own)["input_ids"]) for own in [(LONG,), (SHORT, LONG)]]
    for model in sp.Reranker(folder), sp.Regressor.from_pretrained(folder):
        assert model.count_tokens([LONG, (SHORT, LONG)]) == expected
    tagger = sp.Tagger.from_pretrained(tiny.write(tmp_path / "words", head=tiny.TOKENS))
    assert tagger.count_tokens([LONG]) == expected[:1]
    with pytest.raises(ValueError, match="from scratch reads every word"):
        sp.Classifier("bag").fit(["a", "b"], [0, 1]).count_tokens(["a"])


@pytest.mark.parametrize("seed", range(12))
def test_chunks_fit_and_hold_all_of_a_text(embedder, seed):
    rng = random.Random(seed)
    text, most, overlap = random_text(rng), rng.choice([None, 12, 20]), rng.choice([0, 0, 4])
    chunks = embedder.split(text, most, overlap)
    unread = np.array([not own.isspace() for own in text], bool)
    for before, chunk in zip([sp.Chunk("", -1, 0), *chunks], chunks):
        assert chunk.text == text[chunk.start : chunk.end] == chunk.text.strip() != ""
        assert embedder.count_tokens(chunk.text) <= (most or embedder.max_length)
        assert chunk.start > before.start and chunk.end > before.end
        assert overlap or chunk.start >= before.end
        unread[chunk.start : chunk.end] = False
    assert not unread.any()


def test_cuts_are_at_paragraphs_then_sentences_then_words(tmp_path):
    embedder = sp.Embedder(tiny.write(tmp_path))
    text = "we left oslo. the room was good.\n\nthe room was bad."

    def texts(most, overlap=0):
        return [chunk.text for chunk in embedder.split(text, most + 2, overlap)]

    assert texts(14) == [text]
    assert texts(13) == text.split("\n\n")
    assert texts(8) == ["we left oslo.", "the room was good.", "the room was bad."]
    assert texts(3)[:2] == ["we left", "oslo."]
    assert texts(9, overlap=2)[1] == "good.\n\nthe room was bad."


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((LONG, 33), ValueError, "max_tokens: expected at most 32"),
        ((LONG, 2), ValueError, "max_tokens: 2 leaves no room"),
        ((LONG, 10, 8), ValueError, "overlap: expected fewer than a chunk's 8 tokens"),
        (([LONG],), TypeError, "text: expected"),
    ],
)
def test_what_split_refuses(embedder, arguments, error, message):
    with pytest.raises(error, match=message):
        embedder.split(*arguments)


def test_a_cut_gets_one_warning_a_call(embedder):
    with pytest.warns(sp.TruncationWarning, match="2 of 1,502 had more than the 32") as caught:
        embedder.encode([LONG, *[SHORT] * 1500, LONG])
    assert [(own.message.places, own.filename) for own in caught] == [([0, 1501], __file__)]
    with pytest.raises(ValueError, match=r"texts\[1500\]: it has more tokens than the 32"):
        embedder.encode([*[SHORT] * 1500, LONG], long="error")
    with pytest.raises(ValueError, match="long: expected one of"):
        embedder.encode([], long="window")


def test_the_limit_is_exact(tmp_path):
    embedder = sp.Embedder(tiny.write(tmp_path), max_length=10)
    embedder.encode("we " * 8, long="error")
    with pytest.raises(ValueError, match="more tokens than the 10"):
        embedder.encode("we " * 9, long="error")


@pytest.mark.parametrize("prompt", [None, "we left: "])
def test_windows_give_the_mean_by_tokens(embedder, prompt):
    chunks = [chunk.text for chunk in embedder.split(LONG, prompt=prompt)]
    tokens = embedder.count_tokens(chunks, prompt)
    for normalize in (False, True):
        expected = np.average(embedder.encode(chunks, normalize, prompt), 0, tokens)
        expected /= np.linalg.norm(expected) if normalize else 1
        found = embedder.encode([SHORT, LONG, SHORT], normalize, prompt, long="windows")
        assert_close(found[1], expected, 1e-6)
        np.testing.assert_array_equal(found[2], embedder.encode(SHORT, normalize, prompt))


def test_a_classifier_and_a_regressor_read_windows(tmp_path):
    folder = with_head(tmp_path / "classes", "abc")
    classifier = sp.Classifier.from_pretrained(folder)
    regressor = sp.Regressor.from_pretrained(with_head(tmp_path / "number", ["score"]))
    chunks = [chunk.text for chunk in sp.Embedder(folder).split(LONG)]
    for predict in classifier.predict_proba, regressor.predict:
        expected = np.average(predict(chunks), 0, classifier.count_tokens(chunks))
        assert_close(predict([LONG], long="windows")[0], expected, 1e-6)
        with pytest.warns(sp.TruncationWarning):
            predict([LONG])
    with pytest.raises(ValueError, match=r"texts\[0\]"):
        classifier.predict([LONG], long="error")
    with pytest.warns(sp.TruncationWarning, match="corpus: 1 of 2"):
        classifier.evaluate([LONG, SHORT], ["a", "b"])
    with pytest.warns(sp.TruncationWarning, match="training data: 1 of 2"):
        regressor.fit([LONG, SHORT], [1, 2], epochs=1)


def test_a_reranker_takes_its_best_window(tmp_path):
    folder = with_head(tmp_path, ["score"])
    reranker = sp.Reranker(folder)
    chunks = sp.Embedder(folder).split(LONG, 32 - len(SHORT.split()) - 1)
    best = reranker.predict([(SHORT, chunk.text) for chunk in chunks]).max()
    assert dict(reranker.rank(SHORT, ["we", LONG], long="windows"))[1] == best
    with pytest.raises(ValueError, match=r"passages\[1\]"):
        reranker.rank(SHORT, ["we", LONG], long="error")
    assert np.isfinite(reranker.predict([(LONG, LONG), ("", LONG)], long="windows")).all()
    with pytest.raises(ValueError, match="past the limit of 10,000"):
        reranker.predict([(LONG * 20, LONG * 20)], long="windows")


def test_max_length_is_the_peers_and_is_kept(bare, tmp_path):
    peer = tiny.peer("sentence_transformers").SentenceTransformer(bare)
    peer.max_seq_length = 9
    short = sp.Embedder(bare, max_length=9)
    short.save(tmp_path / "short")
    sp.Embedder(bare).save(tmp_path / "usual")
    loaded = (
        sp.Embedder.load(tmp_path / "short"),
        sp.Embedder.load(tmp_path / "usual", max_length=9),
    )
    for model in short, pickle.loads(pickle.dumps(short)), *loaded:
        with pytest.warns(sp.TruncationWarning):
            assert_close(model.encode(LONG), peer.encode(LONG), 2e-5)
    with pytest.raises(ValueError, match=r"max_length: expected at most 3[24], got 99"):
        sp.Embedder(bare, max_length=99)


def test_max_length_is_a_setting_of_a_tuned_model(bare, tmp_path):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model = sp.Classifier(pretrained=bare, max_length=9).fit([LONG, SHORT], [0, 1], epochs=1)
    model.save(tmp_path / "model")
    loaded = sp.Classifier.load(tmp_path / "model")
    assert (loaded.max_length, loaded.max_length_) == (9, 9)
    with pytest.raises(ValueError, match="max_length: it needs pretrained"):
        sp.Classifier(max_length=9)


def test_dimensions_keep_the_first_cells(embedder):
    raw = embedder.encode([SHORT, "we"], False)[:, :5]
    np.testing.assert_array_equal(embedder.encode([SHORT, "we"], False, dimensions=5), raw)
    unit = embedder.encode(SHORT, True, dimensions=5, progress=True)
    assert_close(unit, raw[0] / np.linalg.norm(raw[0]), 1e-6)
    with pytest.raises(ValueError, match="dimensions: expected at most 16"):
        embedder.encode(SHORT, dimensions=17)


def test_static_embeddings_say_what_they_cut(tmp_path):
    model2vec = pytest.importorskip("model2vec")
    tokenizer = tiny.their_tokenizer(tiny.write(tmp_path / "bert")).backend_tokenizer
    table = np.random.default_rng(0).normal(size=(tokenizer.get_vocab_size(), 8))
    model2vec.StaticModel(table.astype("float32"), tokenizer).save_pretrained(tmp_path / "static")
    embedder = sp.Embedder(tmp_path / "static", max_length=20)
    with pytest.warns(sp.TruncationWarning) as caught:
        embedder.encode([SHORT, "a." * 11, "a." * 10, LONG])
    assert caught[0].message.places == [1, 3]
    whole = sp.Embedder(tmp_path / "static").encode("a.b," * 30)
    assert_close(embedder.encode("a.b," * 30, long="windows"), whole, 1e-6)
