"""Random corpora, written here in each format, come back as they were, with no format given."""

import csv
import io
import json

import numpy as np
import pytest

import sequenceprocessing as sp

SEEDS = 25
WORDS = 'to Oslo café İz 北京 😀 007 null NA # #rain " "" , ; \' text label word 1 2 O - _ = { <b>'
LABELS = [["O", "B-LOC", "I-LOC", "B-PER"], ["NOUN", "VERB", "PUNCT"]]


def pick(rng, items):
    return items[rng.integers(len(items))]


def tagged(rng):
    words = WORDS.split()
    labels = pick(rng, LABELS)
    return [
        sp.Sentence([pick(rng, words) for _ in range(n)], [pick(rng, labels) for _ in range(n)])
        for n in rng.integers(2, 9, rng.integers(4, 60))
    ]


def table(rng, header, rows):
    order = rng.permutation(len(header))
    case = pick(rng, [str.lower, str.upper, str.title])
    file = io.StringIO()
    quoting = pick(rng, [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    writer = csv.writer(file, delimiter=pick(rng, ",;\t"), quoting=quoting, lineterminator="\n")
    writer.writerows([row[at] for at in order] for row in [list(map(case, header)), *rows])
    return file.getvalue()


def as_columns(rng, corpus):
    row = pick(rng, ["{1} {2}\n", "{1}\t{2}\n", "{0}\t{1}\t{2}\n", "{1} x {2}\n"])
    return "\n".join(
        "".join(row.format(i, *pair) for i, pair in enumerate(zip(s.words, s.labels), 1))
        for s in corpus
    )


def as_conllu(rng, corpus):
    row = "{}\t{}\t_\t{}" + "\t_" * 6 + "\n"
    return "\n".join(
        "".join(row.format(i, *pair) for i, pair in enumerate(zip(s.words, s.labels), 1))
        for s in corpus
    )


def as_starlang(rng, corpus):
    return "".join(
        "<S>\n" + "".join(map("{} {}\n".format, s.words, s.labels)) + "</S>\n" for s in corpus
    )


def as_word_table(rng, corpus):
    rows = [(i, *pair) for i, s in enumerate(corpus) for pair in zip(s.words, s.labels)]
    return table(rng, ["sentence_id", "word", "tag"], rows)


def as_token_records(rng, corpus):
    key = pick(rng, ["ner_tags", "tags", "labels"])
    return "\n".join(
        json.dumps({"id": i, "tokens": s.words, key: s.labels}) for i, s in enumerate(corpus)
    )


def as_text_table(rng, pairs):
    return table(rng, ["id", "text", "label"], [(i, *pair) for i, pair in enumerate(pairs)])


def as_text_records(rng, pairs):
    return "\n".join(
        json.dumps({"text": t, "label": label}, ensure_ascii=False) for t, label in pairs
    )


def as_fasttext(rng, pairs):
    return "".join(f"__label__{label} {text}\n" for text, label in pairs)


def saved(rng, text, path):
    line_end = pick(rng, ["\n", "\r\n", "\r", "\r\r\n"])
    path.write_bytes(
        text.replace("\n", line_end).encode(pick(rng, ["utf-8", "utf-8-sig", "utf-16"]))
    )
    return sp.read_corpus(path)


@pytest.mark.parametrize(
    "write", [as_columns, as_conllu, as_starlang, as_word_table, as_token_records]
)
def test_words_and_their_labels(write, tmp_path):
    for seed in range(SEEDS):
        rng = np.random.default_rng(seed)
        corpus = tagged(rng)
        assert saved(rng, write(rng, corpus), tmp_path / "corpus") == corpus, seed


@pytest.mark.parametrize("write", [as_text_table, as_text_records, as_fasttext])
def test_texts_and_their_labels(write, tmp_path):
    gaps = [" ", " ", " ", "\u2028", " " if write is as_fasttext else "\n"]
    for seed in range(SEEDS):
        rng = np.random.default_rng(seed)
        pairs = [(pick(rng, gaps).join(s.words), pick(rng, ["0", "1", "é"])) for s in tagged(rng)]
        found = saved(rng, write(rng, pairs), tmp_path / "corpus")
        assert [(s.text, s.label) for s in found] == pairs, seed


@pytest.mark.filterwarnings("ignore:.*a span cuts a word")
def test_spans_of_characters(tmp_path, rng):
    texts = [" ".join(s.words) for s in tagged(rng)]
    cuts = [sorted(rng.choice(len(text) + 1, 2, replace=False).tolist()) for text in texts]
    kept = [(text, cut) for text, cut in zip(texts, cuts) if text[slice(*cut)].strip()]
    lines = (json.dumps({"text": text, "label": [[*cut, "X"]]}) for text, cut in kept)
    found = saved(rng, "\n".join(lines), tmp_path / "corpus")
    assert len(found) == len(kept) > 0
    for sentence, (text, cut) in zip(found, kept):
        ((_, start, end),) = sp.metrics.spans(sentence.labels)
        assert "".join(sentence.words[start:end]) == text[slice(*cut)].replace(" ", "")
