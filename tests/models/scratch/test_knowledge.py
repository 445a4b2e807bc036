"""What users bring: files of word vectors, and features of words."""

import gzip

import numpy as np
import pytest
from support import assert_close

import sequenceprocessing as sp
from sequenceprocessing._cli import main
from sequenceprocessing._models.scratch import word_vectors

SMALL = {"embedding_dim": 16, "hidden_size": 12, "batch_size": 8, "epochs": 6}
CLEAN = "the 1 2\n2 0.5 -1e-1\nnew york 3 4\né 5 6\n"


@pytest.fixture
def named(rng):
    """Words whose spelling says nothing of their kind, which is 0 or 1."""
    words = sorted({"".join(own) for own in rng.choice(list("abcdefgh"), (300, 6))})
    return words, rng.integers(2, size=len(words)).tolist()


def test_words_that_only_the_vectors_know(named, rng, tmp_path):
    words, kinds = named
    path = tmp_path / "vectors.txt"
    rows = rng.normal(0, 10, (len(words), 5)) + 40 * np.array(kinds)[:, None] - 20
    path.write_text("".join(f"{w} {' '.join(map(str, row))}\n" for w, row in zip(words, rows)))
    X = [[word.title()] for word in words]
    y = [[kind] for kind in kinds]
    tagger = sp.Tagger(word_vectors=path, **SMALL).fit(X[::2], y[::2])
    tagger.save(tmp_path / "model")
    path.unlink()

    loaded = sp.Tagger.load(tmp_path / "model")
    assert loaded.score(X[1::2], y[1::2]) > 0.95
    loaded.fit(X[:20], y[:20], warm_start=True, epochs=1)
    table = loaded.state_dict()["word_vectors.weight"]
    assert_close(table[1:], rows / np.sqrt(np.mean(rows**2)), 1e-5)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "4 2\n" + CLEAN.replace("\n", " \n"),
        "\ufeff\n" + CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.replace(" ", "\t").replace("é", "e\u0301") + "the 9 9",
    ],
)
def test_vector_files_as_they_are_saved(text, tmp_path):
    (tmp_path / "vectors").write_bytes(text.encode())
    found = word_vectors.read_vectors(str(tmp_path / "vectors"), ())
    assert list(found) == ["the", "2", "new york", "é"]
    assert_close(
        np.stack(list(found.values())), np.array([[1, 2], [0.5, -0.1], [3, 4], [5, 6]]), 1e-7
    )


def test_past_the_first_words_only_the_wanted_are_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(word_vectors, "FIRST_WORDS", 1)
    (tmp_path / "vectors").write_bytes(CLEAN.encode())
    assert list(word_vectors.read_vectors(str(tmp_path / "vectors"), {"é"})) == ["the", "é"]


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        (b"", "got none"),
        (b"a 1 2\nb 1\n", "line 2: expected a word and 2 numbers"),
        (b"a 1 2\nb 1 2 3\n", "line 2: expected a word and 2 numbers"),
        (b"a,1,2\n", "line 1: expected a word and its numbers"),
        (b"a 1,5 2\n", "line 1: expected numbers"),
        (b"a nan 2\n", "line 1: expected finite"),
        (b"z 1 2\n", "none of the corpus's words"),
        (gzip.compress(b"a 1 2\n"), "binary or compressed"),
    ],
)
def test_bad_vector_files(data, complaint, tmp_path):
    (tmp_path / "vectors").write_bytes(data)
    with pytest.raises(ValueError, match=f"vectors: .*{complaint}"):
        sp.Tagger(word_vectors=tmp_path / "vectors").fit([["a", "b"]], [["X", "Y"]])


@pytest.mark.parametrize("kind", [sp.Tagger, sp.Classifier])
def test_features_of_words(kind, named, tmp_path):
    words, kinds = named
    X = [[(word, "NOUN", bool(own))] for word, own in zip(words, kinds)]
    y = [[own] for own in kinds] if kind is sp.Tagger else kinds
    kind(ngrams=False, **SMALL).fit(X[::2], y[::2]).save(tmp_path / "model")
    model = kind.load(tmp_path / "model")
    assert model.score(X[1::2], y[1::2]) > 0.95
    assert (
        model.predict([[("a", "unseen", "1")], []])[0] == model.predict([[("a", "NOUN", True)]])[0]
    )
    with pytest.raises(ValueError, match=r"with 2 features, as in training, got 'a' with 0"):
        model.predict([["a"]])
    with pytest.raises(TypeError, match="strings, integers or booleans"):
        model.predict([[("a", "NOUN", 0.5)]])


def test_features_that_could_not_be_used_are_refused():
    X = [[("a", 1)], [("b", 0)]]
    with pytest.raises(ValueError, match="no features"):
        sp.Classifier("bag").fit(X, [0, 1])
    with pytest.raises(ValueError, match=r"warm_start: .* no features"):
        sp.Classifier(**SMALL).fit(["a", "b"], [0, 1]).fit(X, [0, 1], warm_start=True)
    with pytest.raises(ValueError, match="got 'c' with 0"):
        sp.Classifier().fit([*X, ["c"]], [0, 1, 0])


def test_feature_columns_on_the_command_line(named, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rows = [(word, ["no", "yes"][kind], ["O", "B-x"][kind]) for word, kind in zip(*named)]
    for name, some in (
        ("train", rows[::2]),
        ("test", rows[1::2]),
        ("new", [r[:2] for r in rows[1::2]]),
    ):
        (tmp_path / name).write_text("".join("\t".join(row) + "\n\n" for row in some))
    (tmp_path / "plain").write_text("some plain words\n")

    def run(line):
        status = main(line.split())
        return status, "".join(capsys.readouterr())

    assert run("train train -o model --feature-column 1 --epochs 8 --no-crf")[0] == 0
    assert '"accuracy": 1.0' in run("evaluate model test --json")[1]
    assert run("tag model new")[1].split() == (tmp_path / "test").read_text().split()
    assert run("tag model plain")[0] == 1
    for column in (2, -1):
        assert "cannot be a feature too" in run(f"train train -o m --feature-column {column}")[1]
