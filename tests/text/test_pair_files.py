"""Files whose rows are pairs of texts."""

import json

import pytest

import sequenceprocessing as sp

ROWS = [
    ("A man plays a guitar.", "Someone makes some music.", "4.5"),
    ("The cat, at last, sleeps.", "It is going to rain.", "0.25"),
    ("We left Oslo on Monday.", "We are no longer there.", "3.0"),
]


def read(tmp_path, text, **options):
    (tmp_path / "file").write_bytes(text.encode())
    return sp.read_corpus(tmp_path / "file", **options)


def table(header, order=(0, 1, 2), separator=","):
    rows = [separator.join(f'"{row[i]}"' for i in order) for row in ROWS]
    return "\n".join([header, *rows] if header else rows) + "\n"


def records(make):
    return "".join(json.dumps(make(a, b, float(score))) + "\n" for a, b, score in ROWS)


@pytest.mark.parametrize(
    "text",
    [
        table(""),
        table("", (2, 0, 1), "\t"),
        table("sentence1,sentence2,score"),
        table("Hypothesis;Label;Premise", (1, 2, 0), ";"),
        table("My pairs,,\n,,\nQUERY,PASSAGE,RELEVANCE").replace("\n", "\r\n"),
        table("left,right,likeness"),
        records(lambda a, b, score: {"text": a, "text_pair": b, "label": score}),
        records(lambda a, b, score: {"score": score, "sentence2": b, "sentence1": a}),
        records(lambda a, b, score: {"texts": [a, b], "label": score}),
    ],
)
def test_each_layout_gives_the_same_pairs(text, tmp_path):
    found = [(*own.pair, float(own.label)) for own in read(tmp_path, text)]
    assert found == [(a, b, float(score)) for a, b, score in ROWS]


@pytest.mark.parametrize("separator", ";|\t")
def test_a_decimal_comma_is_no_separator(separator, tmp_path):
    rows = [("A man sings", "He makes music", "4,5"), ("It rains", "A cat sleeps", "0,25")]
    rows += [("A dog runs", "A dog is running", "4,75"), ("We left", "The door shut", "1,5")]
    (path := tmp_path / "pairs.csv").write_text("".join(separator.join(row) + "\n" for row in rows))
    assert [(*own.pair, own.label) for own in sp.read_corpus(path)] == rows


def test_a_score_wins_over_other_columns(tmp_path):
    rows = "".join(f'news,"{a}","{b}",{score}\n' for a, b, score in ROWS)
    corpus = read(tmp_path, "genre,sentence1,sentence2,score\n" + rows)
    assert [own.label for own in corpus] == [score for _, _, score in ROWS]


def test_columns_may_be_chosen(tmp_path):
    text = table("sentence1,sentence2,score")
    swapped = read(tmp_path, text, text_column=1, pair_column="sentence1")
    assert swapped[0].pair == sp.Pair(ROWS[0][1], ROWS[0][0])
    assert "paired with 'sentence1'" in swapped.layout
    alone = read(tmp_path, text, text_column="sentence2", column="score")[0]
    assert (alone.text, alone.pair) == (ROWS[0][1], None)
    with pytest.raises(ValueError, match="needs the first side too"):
        read(tmp_path, text, pair_column=1)


def test_negatives(tmp_path):
    text = "anchor,positive,negative_1,negative_2\na b,c d,e f,g h\ni j,k l,m n,\n"
    found = [(own.pair, own.negatives, own.label) for own in read(tmp_path, text)]
    assert found == [(("a b", "c d"), ("e f", "g h"), None), (("i j", "k l"), ("m n",), None)]


@pytest.mark.parametrize(
    "text",
    [
        "query,passage,label\na b,c d,1\ne f,,0\n",
        '\n{"query": "a b", "passage": "c d"}\n{"query": "e f", "passage": null}\n',
        '\n{"query": "a b", "passage": "c d"}\n{"query": "e f"}\n',
    ],
)
def test_a_missing_side_names_its_line(text, tmp_path):
    with pytest.raises(sp.CorpusError, match=r"line 3: .*'passage'"):
        read(tmp_path, text)
