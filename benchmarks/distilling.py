"""Students beside their teachers in int8: the score that each keeps, and how much faster it is.

python -m benchmarks.distilling [ner banking77 sst2 stsb] [--students default larger]

SEQUENCEPROCESSING_CORPORA names the folder of the corpora. `--folder` keeps the teachers' answers
and the results between runs, and `--plot docs/distilling.svg` draws all the results in it.
"""

from __future__ import annotations

import argparse
import json
import statistics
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
TUNED_EPOCHS = 1  # of a student that is a transformer


class Work(NamedTuple):
    title: str
    teacher: Any
    texts: list[Any]
    students: dict[str, tuple[str, Any]]  # by size: a name, and the argument `student`
    tests: list[Any]
    score: Callable[[list[Any]], float]  # of the answers to those
    method: str = "predict"


def read(name: str, **options: Any) -> Any:
    return sp.read_corpus(corpus_path(name), **options)


def accuracy(gold: Sequence[str]) -> Callable[[list[Any]], float]:
    return lambda found: float(np.mean(np.array(found) == np.array(gold)))


def ner() -> Work:
    gold = read("uner-ewt-dev.iob2", format="columns", word_column=1, column=2)

    def span_f1(found: list[Any]) -> float:
        kept = [["O" if "MISC" in label else label for label in own] for own in found]
        return sp.metrics.score([own.labels for own in gold], kept, bio=True).span_f1

    tuned = sp.Tagger(pretrained=MODEL, precision="int8")
    return Work(
        "bert-base-NER: span F1",
        sp.Tagger.from_pretrained(NER, precision="int8"),
        [own.words for own in read("en_ewt-ud-train.conllu")],
        {"default": ("default", None), "larger": ("tuned MiniLM", tuned)},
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
    students = {"default": ("default", None)}
    return Work("Banking77, ten a label: accuracy", teacher, pool, students, tests, accuracy(gold))


def sst2() -> Work:
    tests = read("sst2-test.csv")
    return Work(
        "DistilBERT on SST-2: accuracy",
        sp.Classifier.from_pretrained(SST, precision="int8"),
        [own.text for own in read("sst2-train.csv")],
        {"default": ("default", None), "larger": ("3 layers", 3)},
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
        "MiniLM on STSb: Spearman",
        sp.Embedder(MODEL, precision="int8"),
        [text for text in texts if text not in unseen],
        {"default": ("static", None), "larger": ("3 layers", 3)},
        sentences("test"),
        spearman,
        "encode",
    )


WORKS = {own.__name__: own for own in (ner, banking77, sst2, stsb)}


def measured(work: Work, models: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """The models take turns at each fifth of the tests, so no text is timed a second time."""
    answers: dict[str, list[Any]] = {name: [] for name in models}
    seconds: dict[str, list[float]] = {name: [] for name in models}
    for model in models.values():
        getattr(model, work.method)(work.texts[:32])
    for places in np.array_split(range(len(work.tests)), ROUNDS):
        tests = [work.tests[i] for i in places]
        for name, model in models.items():
            began = time.process_time()
            found = getattr(model, work.method)(tests)
            seconds[name].append(time.process_time() - began)
            answers[name] += list(found)
    results = {}
    for name, model in models.items():
        ratios = sorted(np.divide(seconds["teacher"], seconds[name]).tolist())
        results[name] = {
            "score": 100 * work.score(answers[name]),
            "speed_up": statistics.median(ratios),
            "range": [ratios[0], ratios[-1]],
            "weights": sum(own.size for own in model.state_dict().values()),
        }
    return results


def run(name: str, sizes: Sequence[str], folder: Path) -> None:
    work = WORKS[name]()
    models = {"teacher": work.teacher}
    for size, (title, student) in work.students.items():
        if size in sizes:
            checkpoint = folder / name
            checkpoint.unlink(missing_ok=True)  # the answers beside it serve every student
            epochs = None if student is None else TUNED_EPOCHS
            began = time.process_time()
            small = sp.distil(
                work.teacher, work.texts, student, epochs=epochs, checkpoint=checkpoint
            )
            print(f"{name}, {title}, in {time.process_time() - began:.0f} s:")
            print(small.distillation_, flush=True)
            models[title] = small
    results = measured(work, models)
    for title, own in results.items():
        share = own["score"] / results["teacher"]["score"]
        print(
            f"{work.title}, {title}: {own['score']:.1f}, {share:.1%} of the teacher's, at "
            "{:.2f}× ({:.2f} to {:.2f})".format(own["speed_up"], *own["range"]),
            f"with {own['weights'] / 1e6:.1f} million weights",
            flush=True,
        )
    path = folder / f"{name}.json"
    earlier = json.loads(path.read_text())["models"] if path.exists() else {}
    path.write_text(json.dumps({"title": work.title, "models": {**earlier, **results}}))


def plot(folder: Path, path: Path) -> None:
    import matplotlib.pyplot as plt

    files = [folder / f"{name}.json" for name in WORKS]
    works = [json.loads(own.read_text()) for own in files if own.exists()]
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "chart", "font.size": 10})
    figure, grid = plt.subplots(2, 2, figsize=(9, 5.6), layout="constrained", sharex=True)
    for axes, work in zip(grid.flat, works):
        models = sorted(work["models"].items(), key=lambda own: own[1]["speed_up"])
        points = [(own["speed_up"], own["score"]) for _, own in models]
        axes.plot(*zip(*points), "o-", color="#3572a5")
        for (name, _), point in zip(models, points):
            axes.annotate(name, point, (6, 5), textcoords="offset points")
        top = work["models"]["teacher"]["score"]
        axes.axhline(top, color="#222222", linewidth=0.8, linestyle="--")
        axes.set(title=work["title"], xscale="log", xlim=(0.7, 2000), ylim=(0.8 * top, 1.1 * top))
        axes.xaxis.set_major_formatter("{x:,.0f}×")
        axes.spines[["top", "right"]].set_visible(False)
    figure.supxlabel("times as fast as the teacher in int8, on one core", fontsize=10)
    figure.savefig(path, metadata={"Date": None, "Creator": None} if path.suffix == ".svg" else {})


def main() -> None:
    sizes = ["default", "larger"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("works", nargs="*", help=f"of {', '.join(WORKS)}; by default, all")
    parser.add_argument("--students", nargs="*", choices=sizes, default=sizes)
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--plot", type=Path)
    arguments = parser.parse_args()
    sp.set_num_threads(1)
    with tempfile.TemporaryDirectory() as temporary:
        folder = arguments.folder or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        for name in (arguments.works or WORKS) if arguments.students else ():
            run(name, arguments.students, folder)
        if arguments.plot:
            plot(folder, arguments.plot)


if __name__ == "__main__":
    main()
