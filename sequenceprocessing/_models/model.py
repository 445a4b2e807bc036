"""What Tagger and Classifier share: checking data, fitting, batching and saving."""

from __future__ import annotations

import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, TypeVar

from .._bridge.arguments import as_flag, as_integer
from .._bridge.arrays import Array
from .._files import container
from .._text.sentences import MAX_WORDS, Sentence, as_strings
from ..metrics import Scores
from .features import MAX_BUCKETS, Vocabulary
from .network import Network, check_sizes
from .settings import Settings
from .training import Epoch, train

Self = TypeVar("Self", bound="Model")
Words = list[list[str]]
SENTENCES = "a list of sentences, each a list of words"
BATCH_WORDS = 1024  # to score at a time: enough for the GEMMs, and a bound on memory


def as_sentences(sentences: Any) -> Words:
    if type(sentences) is not list and (
        isinstance(sentences, (str, bytes)) or not isinstance(sentences, Iterable)
    ):
        raise TypeError(
            f"expected {SENTENCES}, got {type(sentences).__name__}; read_corpus reads a file"
        )
    found: Words = []
    for sentence in sentences:
        if isinstance(sentence, str):
            raise TypeError(f"expected {SENTENCES}, got a flat list; wrap it, as in [words]")
        words = as_strings(
            sentence.words if isinstance(sentence, Sentence) else sentence, "a sentence"
        )
        if len(words) > MAX_WORDS:
            raise ValueError(f"sentence {len(found) + 1} is past the limit of {MAX_WORDS:,} words")
        found.append(words)
    return found


class Model(ABC):
    """The base of Tagger and Classifier. `Model.load` reads either."""

    _kind: ClassVar[str]
    _pooled: ClassVar[bool]

    def __init__(
        self,
        encoder: str = "lstm",
        seed: int = 0,
        *,
        embedding_dim: int = 128,
        hidden_size: int = 128,
        num_layers: int | None = None,
        num_heads: int = 4,
        dim_feedforward: int = 256,
        dropout: float | None = None,
        features: str = "all",
        positions: str = "rotary",
        learning_rate: float | None = None,
    ) -> None:
        """`encoder` is "rnn", "gru" or "lstm", all bidirectional, or "transformer".

        `features="word"` leaves out the hashed prefixes, suffixes and shapes. `num_layers`,
        `dropout` and `learning_rate` default to what suits the encoder.
        """
        if num_layers is None:
            num_layers = 2 if encoder == "transformer" else 1
        if dropout is None:
            dropout = 0.3 if encoder == "transformer" else 0.5
        if learning_rate is None:
            learning_rate = 0.003 if encoder in ("transformer", "rnn") else 0.01
        self._settings = Settings(
            encoder,
            seed,
            embedding_dim,
            hidden_size,
            num_layers,
            num_heads,
            dim_feedforward,
            dropout,
            features,
            positions,
            learning_rate,
        ).checked()
        self._network: Network | None = None
        self.history_: list[Epoch] = []  # of the last fit

    @classmethod
    def _blank(cls: type[Self], **settings: Any) -> Self:
        """An untrained model, made without a subclass's own constructor."""
        model = cls.__new__(cls)
        Model.__init__(model, **settings)
        return model

    def __setattr__(self, name: str, value: object) -> None:
        if name in Settings._fields:
            raise AttributeError(f"{name} is fixed; pass it to {type(self).__name__}()")
        super().__setattr__(name, value)

    def get_params(self) -> dict[str, Any]:
        """The settings, as arguments for the constructor."""
        return self._settings._asdict()

    def __repr__(self) -> str:
        defaults = self._blank(encoder=self._settings.encoder).get_params()
        changed = (
            f"{k}={v!r}" for k, v in self.get_params().items() if k == "encoder" or v != defaults[k]
        )
        return f"{type(self).__name__}({', '.join(changed)})"

    def _fitted(self) -> Network:
        if self._network is None:
            raise _NotFittedError(
                f"this {type(self).__name__} is not trained yet; call fit or load"
            )
        return self._network

    @property
    def classes_(self) -> list[str]:
        """The labels, in the order of `predict_proba`'s columns."""
        return list(self._fitted().classes)

    def state_dict(self) -> dict[str, Array]:
        """Copies of the weights, by name."""
        return self._fitted().graph.state_dict()

    @abstractmethod
    def _evaluate(self, network: Network, sentences: Words, gold: Words) -> Scores: ...

    @abstractmethod
    def _gold(self, words: list[str], given: Any) -> list[str]:
        """One sentence's labels, checked."""

    def _teachable(self, gold: Words) -> Words:
        return gold

    def _labelled(self, data: Any, y: Any, name: str) -> tuple[Words, Words]:
        """Sentences, and a list of gold labels for each, from a corpus or from X and y."""
        path = getattr(data, "path", None)
        data = list(data) if isinstance(data, Iterator) else data
        sentences = as_sentences(data)
        if y is None:
            y = [getattr(own, "label" if self._pooled else "labels", None) for own in data]
        elif (
            isinstance(y, str) or not isinstance(y, Iterable) or len(y := list(y)) != len(sentences)
        ):
            raise ValueError(f"{name}: expected labels for each of {len(sentences)} sentences")
        gold: Words = []
        try:
            gold.extend(map(self._gold, sentences, y))
        except (ValueError, TypeError) as error:
            line = getattr(data[len(gold)], "line", None) if path else None
            place = f"{path}: line {line}" if line else f"{name}: sentence {len(gold) + 1}"
            raise type(error)(f"{place}: {error}") from None
        if not any(sentences):
            raise ValueError(f"{path or name}: the corpus is empty")
        return sentences, gold

    def fit(
        self: Self,
        corpus: Any,
        y: Any = None,
        *,
        dev: Any = None,
        epochs: int = 10,
        batch_size: int = 32,
        warm_start: bool = False,
        progress: bool = True,
    ) -> Self:
        """Trains on a corpus, or on lists of words and their labels `y`, and returns the model.

        With `dev`, a corpus or a pair (X, y), the epoch that scores best is kept. `warm_start`
        goes on from the present weights, adding any new words and labels. If training is
        interrupted, the model stays as it was.
        """
        epochs, batch_size = (
            as_integer(epochs, "epochs", 1),
            as_integer(batch_size, "batch_size", 1),
        )
        if dev is None and isinstance(y, Sequence) and y and isinstance(y[0], Sentence):
            y, dev = None, y  # fit(corpus, dev)
        sentences, gold = self._labelled(corpus, y, "corpus")
        gold = self._teachable(gold)
        is_pair = isinstance(dev, tuple) and len(dev) == 2 and not isinstance(dev[0], Sentence)
        dev, dev_labels = dev if is_pair else (dev, None)
        held_out = None if dev is None else self._labelled(dev, dev_labels, "dev")

        earlier = self._network if as_flag(warm_start, "warm_start") else None
        hashed = self._settings.features == "all"
        vocabulary = Vocabulary.of(
            itertools.chain.from_iterable(sentences),
            hashed,
            earlier.vocabulary if earlier else None,
        )
        classes = dict.fromkeys(
            [
                *(earlier.classes if earlier else ()),
                *sorted(map(str, set().union(*gold))),
            ]
        )
        network = Network(self._settings, vocabulary, list(classes), self._pooled)
        if earlier:
            network.inherit(earlier)

        def dev_score() -> float:
            assert held_out is not None
            scores = self._evaluate(network, *held_out)
            return scores.accuracy if scores.span_f1 is None else scores.span_f1

        self.history_ = train(
            network,
            sentences,
            gold,
            epochs=epochs,
            batch_size=batch_size,
            dev_score=dev_score if held_out else None,
            progress=progress,
        )
        self._network = network
        return self

    def evaluate(self, corpus: Any, y: Any = None) -> Scores:
        """Scores the model. A gold label that training never saw counts as a miss."""
        return self._evaluate(self._fitted(), *self._labelled(corpus, y, "corpus"))

    def save(self, path: container.Path) -> None:
        """Writes one safetensors file, replacing any earlier one in a single step."""
        container.write(path, self._kind, *self._contents())

    def _contents(self) -> tuple[dict[str, Any], dict[str, Array]]:
        network = self._fitted()
        vocabulary = {"words": network.vocabulary.words, "buckets": network.vocabulary.buckets}
        return {
            "settings": self.get_params(),
            "vocabulary": vocabulary,
            "classes": network.classes,
        }, network.graph.state_dict()

    @classmethod
    def load(cls: type[Self], path: container.Path) -> Self:
        """Reads what `save` wrote. No code in the file is run."""
        kinds = (
            {cls._kind: cls}
            if cls is not Model
            else {kind._kind: kind for kind in cls.__subclasses__()}
        )
        with container.read(path, *kinds) as (kind, fields, tensors):
            model = kinds[kind]._blank(**Settings(**fields["settings"]).checked()._asdict())
            model._restore(fields, tensors)
        return model

    def _restore(self, fields: Mapping[str, Any], tensors: Mapping[str, Any]) -> None:
        words, classes = (
            as_strings(fields["vocabulary"]["words"], "words"),
            as_strings(fields["classes"], "classes"),
        )
        vocabulary = Vocabulary(
            words, as_integer(fields["vocabulary"]["buckets"], "buckets", 0, MAX_BUCKETS)
        )
        check_sizes(self._settings, vocabulary.size, len(classes), tensors)
        network = Network(self._settings, vocabulary, classes, self._pooled)
        network.graph.load_state_dict(tensors)
        self._network = network

    def __getstate__(self) -> dict[str, Any]:
        return dict(vars(self), _network=self._network and self._contents())

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _network=None)
        if state["_network"]:
            self._restore(*state["_network"])


class _NotFittedError(ValueError, AttributeError):
    pass


def batches(sentences: Words) -> list[Words]:
    found, start, words = [], 0, 0
    for end, sentence in enumerate(sentences, 1):
        words += len(sentence) + 1
        if words >= BATCH_WORDS or end == len(sentences):
            found.append(sentences[start:end])
            start, words = end, 0
    return found
