"""What the tasks share that learn from a corpus: reading it, and how a text is split into words."""

from __future__ import annotations

import functools
import itertools
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

import numpy as np

from ..._bridge.arguments import as_flag
from ..._bridge.arrays import Array
from ..._text.splitting import Splitter
from ..data.dataset import Dataset, Gold
from ..network.long import check_lengths
from ..network.network import Network
from ..network.parts import Fields, Form, Task


class Supervised(Task):
    source: ClassVar[str]  # the attribute of a Sentence that holds its right answers
    form = Form.TEXTS
    raw_text = True  # it was trained on texts, so it prefers a sentence's text to its words
    is_new = True  # it goes on from no earlier model
    _splitter: Splitter | None = None  # as it was learnt
    _vocabulary: Sequence[str] = ()

    @functools.cached_property
    def splitter(self) -> Splitter:
        """A file of version 1 has none, but its vocabulary shows how its corpus was split."""
        if self._splitter is None and self._vocabulary:
            return Splitter.of_vocabulary(self._vocabulary)
        return self._splitter or Splitter()

    @property
    def version(self) -> int:  # type: ignore[override]
        return 3 if self._splitter is not None and self._splitter.cuts_words else 1

    def fields(self) -> Fields:
        if self._splitter is None:
            return {}
        return {"splitter": self._splitter.to_dict(), "raw_text": self.raw_text}

    def restore(self, fields: Fields) -> None:
        self.is_new = False
        if "splitter" in fields:
            self._splitter = Splitter.from_dict(fields["splitter"])
            self.raw_text = as_flag(fields["raw_text"], "raw_text")
        elif "vocabulary" in fields:
            self._vocabulary = fields["vocabulary"]["words"]
            self.raw_text = False

    @abstractmethod
    def rows(self, data: Any, name: str, expected: str) -> list[Any]: ...

    @abstractmethod
    def items(self, data: Any) -> list[Any]:
        """What the featurizer takes, from what the user gave."""

    @abstractmethod
    def gold(self, item: Any, given: Any, first: Any) -> list[Any]:
        """One item's right answers, checked. `first` is what was given for the first item."""

    def read(self, X: Any, y: Any, name: str) -> Dataset:
        """From a corpus, or from X and y. An error names the line or the sentence."""
        path = getattr(X, "path", None)
        rows = self.rows(X, name, "a corpus, or a list of sentences")
        items = self.items(rows)
        if y is None:
            y = [getattr(row, self.source, None) for row in rows]
        elif isinstance(y, Iterable) and not isinstance(y, str):
            y = self.rows(y, "y", "labels")
        if not isinstance(y, list) or len(y) != len(items):
            raise ValueError(f"{name}: expected labels for each of {len(items)} sentences")

        gold: Gold = []
        try:
            for item, given in zip(items, y):
                gold.append(self.gold(item, given, y[0]))
        except (ValueError, TypeError) as error:
            line = getattr(rows[len(gold)], "line", None) if path else None
            place = f"{path}: line {line}" if line else f"{name}: sentence {len(gold) + 1}"
            raise type(error)(f"{place}: {error}") from None
        if not any(items):
            raise ValueError(f"{path or name}: the corpus is empty")
        return self.described(
            Dataset(items, gold, np.ones(len(items)), False, False, path), rows, y
        )

    def described(self, data: Dataset, rows: Sequence[Any], y: Sequence[Any]) -> Dataset:
        """Notes whatever else the form of the user's data shows."""
        return data

    def study(self, data: Dataset) -> Dataset:
        if self.is_new and not data.is_raw:
            self.splitter = Splitter.learn(itertools.chain.from_iterable(data.items))
            self.raw_text = False
        self._splitter = self.splitter
        return data

    @abstractmethod
    def scores(
        self, network: Network, examples: Sequence[Any], gold: Gold, weights: Array | None = None
    ) -> Any: ...

    def evaluate(self, network: Network, data: Dataset, weights: Array | None) -> Any:
        examples = network.featurize(data.items)
        check_lengths(network.featurizer, examples, data.path or "corpus")
        return self.scores(network, examples, data.gold, weights)
