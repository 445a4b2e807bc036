"""The models' calls taken apart, so that a server can put several callers' texts in one batch."""

from __future__ import annotations

import collections
import re
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar, Union

import numpy as np

from ..._bridge.arrays import Array
from ..._checkpoints.cutting import Cutter
from ..._text.sentences import Pair
from ..._text.splitting import Entity, Passage
from ..network.long import Limited, Merge, best, mean
from ..network.parts import Form
from ..pretrained.encoder import description_of
from ..tasks.entities import find_entities
from ..tasks.reading import Guess
from .classifier import Classifier
from .embedder import ROLES, Embedder
from .model import Model
from .reranker import Reranker
from .tagger import Tagger
from .zero_shot import zero_shot

T = TypeVar("T")
Item = Union[str, Pair]

_AS_FIRST = re.compile(r"^(text|pair|sentence) 1: ")  # what an item is called when checked alone


class TooLongError(ValueError):
    """An item has more tokens than the model reads, and may not be cut."""


class Facts(NamedTuple):
    """What a caller must know of a model to ask it anything."""

    kind: str
    precision: str
    labels: Sequence[Any]
    multi_label: bool
    reads: str  # "texts", "pairs" or "either"
    prompts: Sequence[str] = ()
    width: int | None = None
    pooling: str | None = None
    max_length: int | None = None  # a model from scratch has none, and no tokenizer
    cut_side: str | None = None


def facts_of(model: Model[Any]) -> Facts:
    network, task = model._fitted(), model._task()
    facts = Facts(
        model.kind,
        network.precision,
        list(getattr(task, "classes", getattr(task, "names", ()))),
        getattr(task, "multi_label", False),
        getattr(task, "form", Form.PAIRS if isinstance(model, Reranker) else Form.TEXTS).value,
    )
    if not isinstance(network.featurizer, Limited):
        return facts
    description = description_of(network)
    facts = facts._replace(max_length=description.limit, cut_side=description.cut_side)
    if not isinstance(model, Embedder):
        return facts
    pooling = "+".join(description.readout.poolings)
    return facts._replace(prompts=[*{**model.prompts, **ROLES}], width=model.width, pooling=pooling)


class Inquiry(ABC, Generic[T]):
    """One call of a model. Making it costs nothing: the work is in its steps.

    Draw its `examples`; `run` them in batches of any size, beside those of any inquiry with the
    same `key`; `take` their answers, in order; and ask for the `result`.
    """

    readings = 1  # of each item

    def __init__(self, model: Model[Any], items: Sequence[Any], name: str, *outputs: str) -> None:
        """`name` is the items' in messages."""
        self.network = model._fitted()
        self.items = items
        self.name = name
        self.outputs = outputs
        self.key: Hashable = (self.network, outputs)
        self.cut: list[int] = []  # the places of the items that lost tokens

    @property
    def budget(self) -> int:
        """The tokens that fill a batch."""
        return self.network.encoder.run_tokens

    def examples(self) -> Iterator[Any]:
        """An item is featurized only when it is reached, so memory follows the batch."""
        for place in self._places():
            try:
                yield from self._examples_of(place)
            except (ValueError, TypeError) as error:
                kind = TooLongError if isinstance(error, TooLongError) else ValueError
                raise kind(f"{self.name}[{place}]: {_AS_FIRST.sub('', str(error))}") from None

    def _places(self) -> Sequence[int]:
        return range(len(self.items))

    @abstractmethod
    def _examples_of(self, place: int) -> Iterator[Any]: ...

    @abstractmethod
    def run(self, examples: list[Any]) -> Any:
        """An answer for each example, in something that can be sliced."""

    @abstractmethod
    def take(self, answers: Any) -> None: ...

    @abstractmethod
    def result(self) -> T: ...


def characters(item: Item) -> int:
    return len(item) if isinstance(item, str) else len(item.first) + len(item.second)


class Rows(Inquiry[Array]):
    """A row of one output for each item, as a `Reader` gives."""

    merge: Merge = staticmethod(mean)
    prompt = ""

    def __init__(
        self, model: Model[Any], items: Sequence[Item], name: str, output: str, long: str
    ) -> None:
        super().__init__(model, items, name, output)
        self.long = long
        self.tokens = 0  # that the model has read
        self._parts: list[Array] = []
        self._windows: dict[int, list[int]] = {}  # the tokens of each, by their item's place

    def _places(self) -> Sequence[int]:
        """If a long item is an error, the longest go first, so that it comes before the work."""
        places = range(len(self.items))
        if self.long != "error":
            return places
        return sorted(places, key=lambda place: -characters(self.items[place]))

    def _item(self, place: int) -> Any:
        return self.items[place]

    def _examples_of(self, place: int) -> Iterator[Any]:
        featurizer, item = self.network.featurizer, self._item(place)
        if not isinstance(featurizer, Limited):
            yield from self.network.featurize([item])
            return
        examples = featurizer.encode(list(featurizer.prompted(self.prompt, [item])))
        if featurizer.cut_ones(examples):
            if self.long == "windows":
                yield from self._windows_of(featurizer, place, item)
                return
            if self.long == "error":
                raise TooLongError(
                    f"it has more tokens than the {featurizer.limit} that the model reads"
                )
            self.cut.append(place)
        is_unread = isinstance(examples[0], str)  # static embeddings tokenize as they collate
        self.tokens += len(featurizer.collate(examples)["ids"] if is_unread else examples[0])
        yield examples[0]

    def _windows_of(self, featurizer: Limited, place: int, item: Any) -> Iterator[Any]:
        counts = self._windows[place] = []
        for window in featurizer.prompted(self.prompt, featurizer.windows(item, self.prompt)):
            counts.append(max(featurizer.count(window), 1))
            self.tokens += counts[-1]
            yield from featurizer.encode([window])

    def run(self, examples: list[Any]) -> Array:
        return self.network.run_batch(examples, self.outputs)[0]

    def take(self, answers: Array) -> None:
        self._parts.append(answers)

    def result(self) -> Array:
        rows = self._parts[0] if len(self._parts) == 1 else np.concatenate(self._parts)
        if self.long == "error":
            return rows[np.argsort(self._places())]
        return self._merged(rows) if self._windows else rows

    def _merged(self, rows: Array) -> Array:
        sizes = [len(self._windows.get(place, [1])) for place in self._places()]
        starts = np.cumsum(sizes) - sizes
        merged: Array = rows[starts]
        for place, counts in self._windows.items():
            merged[place] = self.merge(rows[starts[place] :][: len(counts)], np.array(counts))
        return merged


def prefix_of(model: Embedder, prompt: str | None) -> str:
    """The text that `Vectors` puts before each of its own."""
    return model._prefix(model._prompt_of(prompt) if prompt in ROLES else prompt)


class Vectors(Rows):
    """`Embedder.encode`. The `prompt` is a name among the model's `Facts`."""

    def __init__(
        self,
        model: Embedder,
        texts: Sequence[str],
        name: str,
        long: str,
        normalize: bool | None = None,
        prompt: str | None = None,
        dimensions: int | None = None,
    ) -> None:
        self._finish = model._finish(normalize, dimensions)
        super().__init__(model, texts, name, self._finish.output, long)
        self.merge = self._finish.merge
        self.prompt = prefix_of(model, prompt)

    def result(self) -> Array:
        return self._finish.shortened(super().result(), self.name)


class Predictions(Rows):
    """A classifier's "probabilities" or "scores", or a regressor's "scores"."""

    def _item(self, place: int) -> Any:
        task: Any = self.network.task
        return task.items([self.items[place]])[0]


class Judgements(Predictions):
    """Those of a classifier that is to `reject` a share, with the places of what it `rejected`."""

    def __init__(
        self,
        model: Classifier,
        items: Sequence[Item],
        name: str,
        output: str,
        long: str,
        reject: float,
    ) -> None:
        self._rejection = model._task().rejection(reject, output)
        super().__init__(model, items, name, self._rejection.output, long)
        self.rejected: list[int] = []

    def result(self) -> Array:
        items = map(self._item, range(len(self.items)))  # read only if spelling is compared
        rows, self.rejected = self._rejection.split(self.network, items, super().result())
        return rows


class ByNames(Predictions):
    """The probabilities of `Classifier.zero_shot`, which shares a served model's weights."""

    def __init__(
        self,
        model: Embedder | Classifier,
        texts: Sequence[str],
        name: str,
        long: str,
        labels: Sequence[str],
        template: str | None,
        multi_label: bool,
    ) -> None:
        super().__init__(model, texts, name, "probabilities", long)
        self.key = object()
        self.readings = 1 if isinstance(model, Embedder) else len(labels)
        self._make = partial(zero_shot, model, labels, None, template, multi_label)

    def examples(self) -> Iterator[Any]:
        self.network = self._make()
        yield from super().examples()


class Logits(Rows):
    """`Reranker.predict`, which reads at most `passage_tokens` of each pair's second text."""

    merge = staticmethod(best)

    def __init__(
        self,
        model: Reranker,
        pairs: Sequence[Item],
        name: str,
        long: str,
        passage_tokens: int | None = None,
    ) -> None:
        super().__init__(model, pairs, name, "scores", long)
        self._passage_tokens = passage_tokens

    def _item(self, place: int) -> Pair:
        if not isinstance(pair := self.items[place], Pair):
            raise ValueError("a reranker reads pairs of texts, got one text")
        if self._passage_tokens is None:
            return pair
        tokenizer = description_of(self.network).tokenizer
        kept = Cutter(tokenizer, self._passage_tokens, keeps_end=False).one(pair.second)
        if kept.is_whole:
            return pair
        self.cut.append(place)
        return pair._replace(second=pair.second[: kept.offsets[-1][1]])


class Entities(Inquiry[list[list[Entity]]]):
    """`Tagger.extract`. An example is a passage, so a long document takes many turns."""

    def __init__(self, model: Tagger, texts: Sequence[str], name: str, lines: bool) -> None:
        super().__init__(model, texts, name, "labels")
        self._task = model._task()
        self._passages = self._task._passages(self.network.featurizer, lines)
        self._unanswered: collections.deque[tuple[int, Passage]] = collections.deque()
        self._found: list[list[Entity]] = [[] for _ in texts]

    def _examples_of(self, place: int) -> Iterator[Any]:
        for passage in self._passages(self.items[place]):
            self._unanswered.append((place, passage))
            yield from self.network.featurizer.encode([passage.words])

    def run(self, examples: list[Any]) -> list[Guess]:
        return list(self._task._guesses(self.network, examples))

    def take(self, answers: list[Guess]) -> None:
        for guess in answers:
            place, passage = self._unanswered.popleft()
            self._found[place] += self._entities(self.items[place], passage, guess)

    def _entities(self, text: str, passage: Passage, guess: Guess) -> list[Entity]:
        scheme = self._task.scheme
        return find_entities([text], lambda _: iter([passage]), lambda _: iter([guess]), scheme)[0]

    def result(self) -> list[list[Entity]]:
        return self._found


class Encodings(Inquiry[list[Any]]):
    """What the tokenizer makes of each whole text. The network has no part in it."""

    def __init__(self, model: Model[Any], texts: Sequence[str], name: str, special: bool) -> None:
        super().__init__(model, texts, name)
        self._special = special
        self._found: list[Any] = []

    def _examples_of(self, place: int) -> Iterator[Any]:
        tokenizer = description_of(self.network).tokenizer
        yield tokenizer.encode(self.items[place], add_special_tokens=self._special)

    def run(self, examples: list[Any]) -> list[Any]:
        return examples

    def take(self, answers: list[Any]) -> None:
        self._found += answers

    def result(self) -> list[Any]:
        return self._found
