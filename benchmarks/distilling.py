"""Students beside their teachers in int8: the score that each keeps, and how much faster it is.

python -m benchmarks.distilling [ner banking77 sst2 stsb] [--folder FOLDER] [--plot FILE.svg]

SEQUENCEPROCESSING_CORPORA names the folder of the corpora. `--folder` keeps the teachers' answers
and the students, so that a later run only scores and times them.
"""

from __future__ import annotations

import argparse
import copy
import itertools
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import spearmanr

import sequenceprocessing as sp

from .fine_tuning import MODEL, banking, corpus_path

NER = "dslim/bert-base-NER"
SST = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
ROUNDS = 5


class Student(NamedTuple):
    name: str
    argument: Any = None  # `student`
    seeds: Sequence[int] = (0,)
    has_cache: bool = False  # of words


DEFAULT = Student("default", seeds=range(3), has_cache=True)


class Work(NamedTuple):
    title: str
    measure: str
    teacher: Any
    texts: list[Any]
    students: list[Student]
    tests: list[Any]
    score: Callable[[list[Any]], float]  # of the answers to those
    method: str = "predict"


class Row(NamedTuple):
    name: str
    scores: list[float]  # of each seed
    ratios: list[float]  # the teacher's time over its own, in each round
    at_first: float  # that ratio over all the rounds, for one that was just loaded
    weights: int

    @property
    def score(self) -> float:
        return statistics.mean(self.scores)

    @property
    def speed_up(self) -> float:
        return statistics.median(self.ratios)


def read(name: str, **options: Any) -> Any:
    return sp.read_corpus(corpus_path(name), **options)


def accuracy(gold: Sequence[str]) -> Callable[[list[Any]], float]:
    return lambda found: float(np.mean(np.array(found) == np.array(gold)))


def ner() -> Work:
    gold = read("uner-ewt-dev.iob2", format="columns", word_column=1, column=2)

    def span_f1(found: list[Any]) -> float:
        kept = [["O" if "MISC" in label else label for label in own] for own in found]
        return sp.metrics.score([own.labels for own in gold], kept, bio=True).span_f1

    tuned = sp.Tagger(pretrained=MODEL, crf=True, precision="int8")
    return Work(
        "bert-base-NER",
        "span F1",
        sp.Tagger.from_pretrained(NER, precision="int8"),
        [own.words for own in read("en_ewt-ud-train.conllu")],
        [Student("MiniLM", tuned, range(3)), DEFAULT],
        [own.words for own in gold],
        span_f1,
    )


def banking77() -> Work:
    few, labels = banking("train", 10)
    known = set(few)
    pool = [text for text in banking("train")[0] if text not in known]
    teacher = sp.Classifier(pretrained=MODEL, freeze=True, precision="int8")
    teacher.fit(few, labels, unlabelled=pool, progress=False)
    tests, gold = banking("test")
    title = "MiniLM on Banking77"
    return Work(title, "accuracy", teacher, pool, [DEFAULT], tests, accuracy(gold))


def sst2() -> Work:
    tests = read("sst2-test.csv")
    lstm = sp.Classifier(features="word", ngrams=True, learning_rate=0.003, subword_vectors=SST)
    cut = [Student(f"{depth} layers", depth) for depth in (4, 3)]
    return Work(
        "DistilBERT on SST-2",
        "accuracy",
        sp.Classifier.from_pretrained(SST, precision="int8"),
        [own.text for own in read("sst2-train.csv")],
        [*cut, Student("LSTM", lstm, range(3), has_cache=True), DEFAULT],
        [own.text for own in tests],
        accuracy([own.label for own in tests]),
    )


def stsb() -> Work:
    """STSb's parts share sentences, so those of its dev and test pairs are not learnt."""

    def sentences(part: str) -> list[str]:
        return [text for own in read(f"stsb-en-{part}.csv") for text in own.pair]

    def spearman(found: list[Any]) -> float:
        vectors = np.array(found) / np.linalg.norm(found, axis=1, keepdims=True)
        gold = [float(own.label) for own in read("stsb-en-test.csv")]
        return float(spearmanr((vectors[::2] * vectors[1::2]).sum(1), gold)[0])

    names = ["en_ewt-ud-train.conllu", "sst2-train.csv", "banking77-train.csv"]
    texts = [own.text for name in names for own in read(name)] + sentences("train")
    unseen = {*sentences("dev"), *sentences("test")}
    return Work(
        "MiniLM on STSb",
        "Spearman",
        sp.Embedder(MODEL, precision="int8"),
        [text for text in texts if text not in unseen],
        [Student("3 layers", 3), DEFAULT],
        sentences("test"),
        spearman,
        "encode",
    )


WORKS = {own.__name__: own for own in (ner, banking77, sst2, stsb)}


def trained(name: str, work: Work, student: Student, seed: int, folder: Path) -> Any:
    """The student as its file gives it in int8. It is trained if the folder lacks it."""
    path = folder / f"{name}-{student.name.replace(' ', '-')}-{seed}.safetensors"
    if not path.exists():
        checkpoint = folder / name
        checkpoint.unlink(missing_ok=True)  # the answers beside it serve every student
        began = time.process_time()
        small = sp.distil(
            work.teacher,
            work.texts,
            copy.deepcopy(student.argument),
            seed=seed,
            checkpoint=checkpoint,
        )
        print(f"{path.stem}, in {time.process_time() - began:.0f} s:", file=sys.stderr)
        print(small.distillation_, file=sys.stderr)
        small.save(path)
        checkpoint.unlink()
    return type(work.teacher).load(path, precision="int8")


def measured(name: str, work: Work, folder: Path) -> list[Row]:
    """The teacher's row comes first. The models take turns at each fifth of the tests.

    A small model spends much of its time on words that are new to its cache. So it first answers
    the texts that it learnt from, as one that has been serving; and a copy does not.
    """
    groups = {"teacher": [work.teacher]}
    fresh = {"teacher": work.teacher}
    serving = []
    for own in work.students:
        groups[own.name] = [trained(name, work, own, seed, folder) for seed in own.seeds]
        fresh[own.name] = groups[own.name][0]
        if own.has_cache:
            serving += groups[own.name]
            fresh[own.name] = trained(name, work, own, 0, folder)
    models = list(dict.fromkeys(itertools.chain(*groups.values(), fresh.values())))
    answers: dict[Any, list[Any]] = {model: [] for model in models}
    seconds: dict[Any, list[float]] = {model: [] for model in models}
    for model in models:
        getattr(model, work.method)(work.texts[: None if model in serving else 32])
    for places in np.array_split(range(len(work.tests)), ROUNDS):
        tests = [work.tests[i] for i in places]
        for model in models:
            began = time.perf_counter()
            found = getattr(model, work.method)(tests)
            seconds[model].append(time.perf_counter() - began)
            answers[model] += list(found)
    slow = np.array(seconds[work.teacher])
    return [
        Row(
            title,
            [100 * work.score(answers[own]) for own in group],
            (slow / np.median([seconds[own] for own in group], axis=0)).tolist(),
            slow.sum() / sum(seconds[fresh[title]]),
            sum(own.size for own in group[0].state_dict().values()),
        )
        for title, group in groups.items()
    ]


def times(ratio: float) -> str:
    return f"{ratio:.{2 if ratio < 3 else 1 if ratio < 10 else 0}f}"


def table(results: Sequence[tuple[Work, list[Row]]]) -> str:
    lines = [
        "| Teacher | Student | Score | Of the teacher's | Times as fast | Just loaded | Weights |",
        "|---|---|--:|--:|--:|--:|--:|",
    ]
    for work, (teacher, *students) in results:
        title = f"{work.title}, by {work.measure}"
        lines.append(f"| {title} | | {teacher.score:.1f} | | | | {teacher.weights / 1e6:.0f}M |")
        for row in students:
            score = f"{row.score:.1f}"
            if len(row.scores) > 1:
                score += f" ({min(row.scores):.1f} to {max(row.scores):.1f})"
            speed = f"{times(row.speed_up)} ({times(min(row.ratios))} to {times(max(row.ratios))})"
            share = f"{row.score / teacher.score:.1%}"
            cells = [row.name, score, share, speed, times(row.at_first)]
            lines.append(f"| | {' | '.join(cells)} | {row.weights / 1e6:.0f}M |")
    return "\n".join(lines)


def plot(results: Sequence[tuple[Work, list[Row]]], path: Path) -> None:
    import matplotlib.pyplot as plt

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "chart", "font.size": 10})
    figure, grid = plt.subplots(2, 2, figsize=(9, 5.6), layout="constrained", sharex=True)
    for axes, (work, rows) in zip(grid.flat, results):
        points = [(own.speed_up, own.score) for own in rows]
        axes.plot(*zip(*points), "o-", color="#3572a5")
        for row, point in zip(rows, points):
            shift = (-8, 16) if row is rows[0] else (5, 2)
            axes.annotate(row.name, point, shift, textcoords="offset points")
        top = rows[0].score
        axes.axhline(top, color="#222222", linewidth=0.8, linestyle="--")
        axes.set(title=work.title, ylabel=work.measure, xscale="log")
        axes.set(xlim=(0.7, 600), ylim=(0.8 * top, 1.1 * top))
        axes.xaxis.set_major_formatter("{x:,.0f}×")
        axes.spines[["top", "right"]].set_visible(False)
    figure.supxlabel("times as fast as the teacher, both in int8", fontsize=10)
    figure.savefig(path, metadata={"Date": None, "Creator": None} if path.suffix == ".svg" else {})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("works", nargs="*", help=f"of {', '.join(WORKS)}; by default, all")
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--plot", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    sp.set_num_threads(arguments.threads)
    results = []
    with tempfile.TemporaryDirectory() as temporary:
        folder = arguments.folder or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        for name in arguments.works or WORKS:
            work = WORKS[name]()
            results.append((work, measured(name, work, folder)))
    print(table(results))
    if arguments.plot:
        plot(results, arguments.plot)


if __name__ == "__main__":
    main()
