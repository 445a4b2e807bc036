"""Models trained from scratch, beside CRFsuite and a linear SVM: their scores and speed.

    python -m benchmarks.from_scratch [CORPUS ...] [--seeds 0 1 2] [--no-peers]
    python -m benchmarks.from_scratch ncbi --dev --no-peers --set crf=False epochs=8

The corpora are in the folder that SEQUENCEPROCESSING_CORPORA names.
"""

from __future__ import annotations

import argparse
import ast
import functools
import os
import re
import statistics
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import sequenceprocessing as sp

from . import timing
from .timing import Result, compare, ratio, seconds

TAGGED = {
    "ewt": "en_ewt-ud-{}.conllu",
    "ncbi": "ncbi-disease-{}.tsv",
    "wnut17": "wnut17-{}.conll",
    "atis-slots": "slot-atis-en-{}.txt",
    "atis-pos": "en_atis-ud-{}.conllu",
}
CLASSIFIED = {
    "banking77": "banking77-{}.csv",
    "banking77-ten": "banking77-{}.csv",
    "tourism": "sentiment-tourism-{}.txt",
}
Sentences = Sequence[sp.Sentence]


class Data(NamedTuple):
    train: Sentences
    dev: Sentences | None
    test: Sentences


@functools.cache
def corpus(pattern: str, part: str) -> sp.Corpus:
    return sp.read_corpus(Path(os.environ["SEQUENCEPROCESSING_CORPORA"]) / pattern.format(part))


def data_of(name: str, on_dev: bool) -> Data:
    """With `on_dev`, the test file is not opened. Dev data, or a part of train, stands in."""
    if name in TAGGED:
        parts = ("train", "dev", "dev" if on_dev else "test")
        return Data(*(corpus(TAGGED[name], part) for part in parts))
    train = []
    held = []
    seen: Counter[str] = Counter()
    for place, sentence in enumerate(corpus(CLASSIFIED[name], "train")):
        seen[sentence.label] += 1
        is_held = seen[sentence.label] > 10 if name.endswith("ten") else on_dev and place % 5 == 0
        (held if is_held else train).append(sentence)
    return Data(train, None, held if on_dev else corpus(CLASSIFIED[name], "test"))


@functools.cache
def shape(word: str) -> str:
    kinds = re.sub(r"\d", "d", re.sub("[A-Z]", "X", re.sub("[a-z]", "x", word)))
    return re.sub(r"(.)\1+", r"\1", kinds)


def crf_features(words: Sequence[str]) -> list[list[str]]:
    """Each word, its affixes and its shape, and the words and shapes within two places."""
    lower = ["<s>", "<s>", *(word.lower() for word in words), "</s>", "</s>"]
    shapes = ["", "", *map(shape, words), "", ""]
    return [
        [
            "bias",
            *(f"p{n}={lower[i][:n]}" for n in (1, 2, 3)),
            *(f"s{n}={lower[i][-n:]}" for n in (1, 2, 3, 4)),
            *(f"w{d}={lower[i + d]}" for d in (-2, -1, 0, 1, 2)),
            *(f"x{d}={shapes[i + d]}" for d in (-2, -1, 0, 1, 2)),
        ]
        for i in range(2, len(words) + 2)
    ]


def crfsuite(train: Sentences) -> Any:
    from sklearn_crfsuite import CRF

    crf = CRF(c1=0.1, c2=0.1, max_iterations=100, all_possible_transitions=True)
    return crf.fit([crf_features(s.words) for s in train], [s.labels for s in train])


def crfsuite_labels(crf: Any, sentences: Sentences) -> list[list[str]]:
    return [crf.predict_single(crf_features(sentence.words)) for sentence in sentences]


def chief(scores: Any) -> float:
    return 100 * (scores.accuracy if scores.span_f1 is None else scores.span_f1)


def peer_score(name: str, data: Data) -> str:
    if name in TAGGED:
        predicted = crfsuite_labels(crfsuite(data.train), data.test)
        return f"CRFsuite {chief(sp.metrics.score([s.labels for s in data.test], predicted)):.2f}"
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline, make_union
    from sklearn.svm import LinearSVC

    def pair(sentences: Sentences) -> tuple[list[str], list[str]]:
        return [s.text or " ".join(s.words) for s in sentences], [s.label for s in sentences]

    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    pieces = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
    svm = make_pipeline(make_union(words, pieces), LinearSVC()).fit(*pair(data.train))
    return f"TF-IDF and LinearSVC {100 * svm.score(*pair(data.test)):.2f}"


def calibration_error(answers: Sequence[tuple[float, bool]], bins: int = 15) -> float:
    """The mean gap, in points, between confidence and accuracy within bins of confidence."""
    confidences, right = np.array(answers, float).reshape(-1, 2).T
    places = np.minimum(confidences * bins, bins - 1).astype(int)
    return 100 * np.abs(np.bincount(places, confidences - right)).sum() / max(len(answers), 1)


def calibration_errors(model: Any, test: Sentences) -> dict[str, float]:
    answers = model.predict_with_confidence(test)
    if isinstance(model, sp.Classifier):
        classes = [(sure, label == s.label) for (label, sure), s in zip(answers, test)]
        return {"class error": calibration_error(classes)}
    words = []
    entities = []
    for found, sentence in zip(answers, test):
        labels, confidences = zip(*found)
        words += [(sure, a == b) for (a, sure), b in zip(found, sentence.labels)]
        if model.has_spans:
            gold = model.scheme_.spans(sentence.labels)
            for span in model.scheme_.spans(labels):
                entities.append((min(confidences[span.start : span.end]), span in gold))
    errors = {"word error": calibration_error(words)}
    return {**errors, "entity error": calibration_error(entities)} if entities else errors


def figures(model: Any, test: Sentences) -> dict[str, float]:
    found = {"score": chief(model.evaluate(test)), **calibration_errors(model, test)}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model"
        for precision in ("float32", "int8"):
            model.save(path, precision)
            found[f"{precision} MB"] = path.stat().st_size / 1e6
        found["int8 score"] = chief(type(model).load(path).evaluate(test))
    return found


def against_crfsuite(scale: int) -> Iterator[Result]:
    """The default tagger on EWT, from words to labels. Each side trains once, as that is long."""
    train, _, test = data_of("ewt", on_dev=False)
    tagger = sp.Tagger()
    if timing.smoke:
        train = train[:300]
        test = test[:100]
        tagger.set_params(epochs=6)
    crfs = []
    ours = seconds(lambda: tagger.fit(train, progress=False), 1)
    theirs = seconds(lambda: crfs.append(crfsuite(train)), 1)
    own = chief(tagger.evaluate(test))
    peer = chief(sp.metrics.score([s.labels for s in test], crfsuite_labels(crfs[0], test)))
    if own < peer - (25 if timing.smoke else 0):
        raise AssertionError(f"our accuracy is {own:.2f}, and CRFsuite's {peer:.2f}")
    trained = ratio(
        "default-tagger", "train the default tagger on EWT", [ours] * 2, {"CRFsuite": [theirs] * 2}
    )
    yield trained._replace(note=f"accuracy {own:.2f} against {peer:.2f}")

    sentences = list(test) * scale
    words = [sentence.words for sentence in sentences]
    peers = {"CRFsuite": lambda: crfsuite_labels(crfs[0], sentences)}
    tagged = compare(
        "default-tagger", "tag EWT's test file", lambda: tagger.predict(words), peers, rounds=5
    )
    count = sum(map(len, words))
    speeds = f"{count / tagged.ours_seconds:,.0f} against {count / tagged.peer_seconds:,.0f}"
    yield tagged._replace(note=f"{speeds} words/s")


def setting(text: str) -> tuple[str, Any]:
    name, value = text.split("=")
    is_word = value.isalpha() and value.islower()
    return name, value if is_word else ast.literal_eval(value)


def shown(found: dict[str, float]) -> str:
    return ", ".join(f"{name} {value:.2f}" for name, value in found.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpora", nargs="*", default=[*TAGGED, *CLASSIFIED])
    parser.add_argument("--seeds", nargs="*", type=int, default=[0, 1, 2])
    parser.add_argument("--peers", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--dev", action="store_true", help="score on dev data, not on test")
    parser.add_argument("--hold-out", type=float, help="a share, where there is no dev file")
    parser.add_argument("--set", nargs="*", type=setting, default=[], metavar="NAME=VALUE")
    arguments = parser.parse_args()
    for name in arguments.corpora:
        data = data_of(name, arguments.dev)
        kind = sp.Tagger if name in TAGGED else sp.Classifier
        runs = []
        for seed in arguments.seeds:
            model = kind(seed=seed, **dict(arguments.set))
            model.fit(data.train, dev=data.dev or arguments.hold_out, progress=False)
            runs.append(figures(model, data.test))
            print(f"{name}, seed {seed}: {shown(runs[-1])}", flush=True)
        if len(runs) > 1:
            means = {key: statistics.mean(run.get(key, np.nan) for run in runs) for key in runs[0]}
            print(f"{name}, mean: {shown(means)}", flush=True)
        if arguments.peers:
            print(f"{name}, {peer_score(name, data)}", flush=True)


if __name__ == "__main__":
    main()
