"""What to label next."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from ..._bridge.arguments import as_integer
from ..._feedback import progress_bar
from ..._text.sentences import Sentence
from ..data.checking import as_column, each_text
from ..data.sentences import as_words
from ..network.long import Reader
from ..tasks.nearest import directions
from ..teaching.choosing import doubtful_sentences, doubtful_texts, doubts, typical
from ..teaching.names import vectors_of
from ..teaching.pool import at_most, fresh
from .classifier import Classifier
from .embedder import Embedder
from .tagger import Tagger

# How many texts are read, at random: so many for each that is wanted, and no fewer than the second.
WITH_NO_LABELS = (40, 4000)
WITH_A_MODEL = (200, 50_000)


def suggest(
    model: Embedder | Classifier | Tagger,
    texts: Any,
    count: int,
    labelled: Iterable[int] = (),
    *,
    progress: bool = True,
) -> list[int]:
    """The indices of the `count` texts that are most worth labelling next, best first.

    Before there are labels, an Embedder gives typical texts of every kind. Then a Classifier or a
    Tagger gives those that it doubts, and that are unlike each other. It never gives an index of
    `labelled`, a blank text or the same text twice, so it gives fewer when no more are left.
    """
    if not isinstance(model, (Embedder, Classifier, Tagger)):
        raise TypeError(
            f"model: expected an Embedder, a Classifier or a Tagger, got {type(model).__name__}"
        )
    count = as_integer(count, "count", 0)
    items = _items(model, texts)
    known = [items[place] for place in _places(labelled, len(items))]
    each, least = WITH_NO_LABELS if isinstance(model, Embedder) else WITH_A_MODEL
    places = at_most(max(each * count, least), fresh(items, known))
    if not places or not count:
        return []
    items = [items[place] for place in places]
    if isinstance(model, Tagger):
        chosen = _for_tagger(model, items, count, progress)
    elif isinstance(model, Classifier):
        chosen = _for_classifier(model, items, count, progress)
    else:
        with progress_bar(progress, len(items + known), unit="text", desc="reading") as bar:
            vectors = vectors_of(model._fitted(), items + known, "texts", bar)
        chosen = typical(vectors[: len(items)], count, vectors[len(items) :])
    return [places[i] for i in chosen]


def _places(labelled: Any, size: int) -> list[int]:
    if isinstance(labelled, (str, bytes)) or not isinstance(labelled, Iterable):
        raise TypeError(f"labelled: expected indices of texts, got {labelled!r:.40}")
    places = []
    for place in labelled:
        if isinstance(place, (bool, np.bool_, str)):
            raise TypeError(f"labelled: expected indices of texts, got {place!r:.40} among them")
        places.append(as_integer(place, "labelled", 0, size - 1))
    return places


def _items(model: Embedder | Classifier | Tagger, texts: Any) -> list[Any]:
    if isinstance(model, Classifier):
        return list(model._task().items(texts))
    rows = as_column(texts, "texts", "a list of texts")
    if isinstance(model, Embedder):
        return list(each_text(map(_as_text, rows), "texts"))
    split = model.splitter_.words
    return [as_words(split(own) if isinstance(own, str) else own, i) for i, own in enumerate(rows)]


def _as_text(row: Any) -> Any:
    if isinstance(row, Sentence):
        return row.text or " ".join(row.words)
    return " ".join(as_words(row, 0)) if isinstance(row, list) else row


def _for_classifier(model: Classifier, items: list[Any], count: int, progress: bool) -> list[int]:
    reader = Reader(model._fitted(), "probabilities and pooled", "texts")
    with progress_bar(progress, len(items), unit="text", desc="reading") as bar:
        probabilities, vectors = np.hsplit(reader.rows(items, bar), [len(model.classes_)])
    doubt = doubts(probabilities, model.multi_label_)
    return doubtful_texts(directions(vectors, "texts"), doubt, count)


def _for_tagger(
    model: Tagger, sentences: Sequence[list[str]], count: int, progress: bool
) -> list[int]:
    doubted: list[dict[Hashable, float]] = []
    with progress_bar(progress, len(sentences), unit="sentence", desc="reading") as bar:
        for words, guess in zip(sentences, model._task().guesses(model._fitted(), sentences)):
            pairs = zip(doubts(guess.rows).tolist(), map(str.lower, words))
            doubted.append({word: doubt for doubt, word in sorted(pairs)})  # each at its highest
            if bar is not None:
                bar.update()
    return doubtful_sentences(doubted, count)
