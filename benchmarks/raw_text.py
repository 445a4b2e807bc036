"""What raw text costs: `extract` on running text, against `predict` on a corpus's own words.

SEQUENCEPROCESSING_CORPORA=... python -m benchmarks.raw_text [--part dev] [--keep FOLDER]
"""

from __future__ import annotations

import argparse
import itertools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import sequenceprocessing as sp
from sequenceprocessing._text.splitting import Splitter

SENTENCES_IN_A_DOCUMENT = 10
NO_SPACE_BEFORE = set(".,;:!?%)]-/'")
NO_SPACE_AFTER = set("([-/'")


def as_running_text(words: Sequence[str]) -> tuple[str, list[int]]:
    """The words with ordinary punctuation, as in `X-linked (0.5%).`, and where each starts."""
    text = ""
    starts = []
    for i, word in enumerate(words):
        decimals = i > 1 and words[i - 1] == "." and words[i - 2].isdigit() and word.isdigit()
        if i and not (word in NO_SPACE_BEFORE or words[i - 1] in NO_SPACE_AFTER or decimals):
            text += " "
        starts.append(len(text))
        text += word
    return text, starts


def documents(corpus: sp.Corpus) -> Iterator[tuple[str, set[tuple[str, int, int]]]]:
    """Each text, with its gold entities by their characters."""
    for first in range(0, len(corpus), SENTENCES_IN_A_DOCUMENT):
        text = ""
        gold = set()
        for sentence in corpus[first : first + SENTENCES_IN_A_DOCUMENT]:
            own, starts = as_running_text(sentence.words)
            for label, start, end in sp.metrics.spans(sentence.labels):
                last = starts[end - 1] + len(sentence.words[end - 1])
                gold.add((label, len(text) + starts[start], len(text) + last))
            text += own + " "
        yield text, gold


def f1_of_extract(tagger: sp.Tagger, corpus: sp.Corpus) -> float:
    right = count = 0
    for text, gold in documents(corpus):
        found = {entity[:3] for entity in tagger.extract(text)}
        right += len(found & gold)
        count += len(found) + len(gold)
    return 2 * right / count


def _places(words: Sequence[str]) -> list[tuple[int, int]]:
    """Of each word among the characters that are not spaces."""
    ends = list(itertools.accumulate(len("".join(word.split())) for word in words))
    return list(zip([0, *ends], ends))


def word_scores(splitter: Splitter, corpus: sp.Corpus) -> tuple[float, float]:
    """The share of the corpus's words that are cut exactly from its raw texts, and their F1."""
    right = expected = found = 0
    for sentence in corpus:
        places = _places(splitter.words(sentence.text))
        right += len(set(places).intersection(_places(sentence.words)))
        expected += len(sentence)
        found += len(places)
    return right / expected, 2 * right / (expected + found)


def tag_accuracy(tagger: sp.Tagger, corpus: sp.Corpus) -> float:
    """The share of the corpus's words that are both cut exactly and labelled rightly."""
    right = 0
    for sentence, entities in zip(corpus, tagger.extract([own.text for own in corpus])):
        found = zip(_places([own.text for own in entities]), (own.label for own in entities))
        right += len(set(found).intersection(zip(_places(sentence.words), sentence.labels)))
    return right / sum(map(len, corpus))


def trained(pattern: Path, kept: Path | None) -> sp.Tagger:
    path = kept and kept / pattern.name.format("model")
    if path and path.exists():
        return sp.Tagger.load(path)
    train, dev = (sp.read_corpus(str(pattern).format(part)) for part in ("train", "dev"))
    tagger = sp.Tagger().fit(train, dev=dev)
    if path:
        tagger.save(path)
    return tagger


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.raw_text", description=__doc__)
    parser.add_argument("--part", choices=("dev", "test"), default="test")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the models")
    arguments = parser.parse_args()
    folder = Path(os.environ["SEQUENCEPROCESSING_CORPORA"])

    pattern = folder / "ncbi-disease-{}.tsv"
    tagger = trained(pattern, arguments.keep)
    corpus = sp.read_corpus(str(pattern).format(arguments.part))
    print(f"NCBI, span F1 on its own words: {tagger.evaluate(corpus).span_f1:.2%}")
    print(f"NCBI, span F1 on running text: {f1_of_extract(tagger, corpus):.2%}")

    pattern = folder / "en_ewt-ud-{}.conllu"
    tagger = trained(pattern, arguments.keep)
    corpus = sp.read_corpus(str(pattern).format(arguments.part))
    print(f"EWT, UPOS accuracy on its own words: {tagger.evaluate(corpus).accuracy:.2%}")
    print(f"EWT, UPOS accuracy on raw text: {tag_accuracy(tagger, corpus):.2%}")
    words = (word for own in sp.read_corpus(str(pattern).format("train")) for word in own.words)
    for name, splitter in (("learnt", Splitter.learn(words)), ("default", Splitter())):
        accuracy, f1 = word_scores(splitter, corpus)
        print(f"EWT, words cut exactly by the {name} rules: {accuracy:.2%} (F1 {f1:.2%})")


if __name__ == "__main__":
    main()
