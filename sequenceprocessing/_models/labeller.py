"""What Tagger and Classifier share: learning labels, and being scored on them."""

from __future__ import annotations

import itertools
import numbers
import os
import warnings
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Callable, ClassVar, TypeVar, cast

from .._bridge.arguments import as_flag, as_real
from .._bridge.arrays import Array
from .._files.container import Path
from .._text.labels import Label, as_labels
from .._text.sentences import Corpus, Sentence
from .._text.splitting import Splitter
from ..metrics import Scores
from .calibration import calibrate
from .classes import Classes, Gold, Task, classes_of, respelled
from .estimator import Estimator
from .family import Family
from .features import Vocabulary
from .heads import LabelHead
from .history import Epoch
from .inputs import Reading, as_sample_weights
from .intake import Intake
from .network import Network
from .parts import Fields, Recipe
from .scratch import Scratch
from .settings import FIRST_SETTINGS, OF_NEW_ENCODERS, Settings
from .supervision import Labelled, targets_for
from .training import Dev, train
from .word_features import have_features

Self = TypeVar("Self", bound="Labeller")
RASH = 30  # times the usual learning rate, at which training is known to fail


def family_of(settings: Settings) -> Family:
    if settings.pretrained is None:
        return Scratch(settings)
    from .pretrained import Pretrained

    return Pretrained(settings)


def head_of(network: Network) -> LabelHead:
    return cast(LabelHead, network.head)


class Labeller(Estimator):
    _learnt = (
        *Estimator._learnt,
        "_trained_with",
        "_trained_reading",
        "column_",
        "feature_columns_",
    )
    _new_intake: ClassVar[type[Intake]]
    _trained_with: Settings  # which `set_params` leaves alone
    _trained_reading: Reading | None = None
    column_: Any = None  # of the training file, that held the labels
    feature_columns_: Sequence[int | str] = ()  # likewise, from which `train` took words' features

    @abstractmethod
    def _scores(
        self, network: Network, examples: Sequence[Any], gold: Gold, weights: Array | None = None
    ) -> Scores: ...

    def _posed(self, data: Labelled, known: Sequence[Label]) -> tuple[Labelled, Task]:
        """The data as the network should see it, and its task. `known` classes come first."""
        classes = classes_of(data.gold, known)
        data = data._replace(gold=respelled(data.gold, classes))
        return data, Task(self._kind, classes, data.multi_label)

    def _check(self, data: Labelled, path: str | None) -> None:
        """Warns of what looks wrong in the training data."""

    def _held_out(
        self, data: Labelled, dev: Any, intake: Intake
    ) -> tuple[Labelled, Labelled | None]:
        """What is left to train on, and the dev data."""
        if dev is None:
            if self._settings.patience is not None:
                raise ValueError("patience: it needs dev data to watch, such as fit(dev=0.1)")
            return data, None
        if isinstance(dev, numbers.Real):
            stratified = self._estimator_type == "classifier"
            return data.split(as_real(dev, "dev"), self._settings.seed, stratified)
        is_pair = isinstance(dev, (tuple, list)) and len(dev) == 2
        rows, y = dev if is_pair and not isinstance(dev[0], Sentence) else (dev, None)
        return data, intake.labelled(rows, y, "dev")

    def _earlier(self, warm_start: bool) -> Network | None:
        if not as_flag(warm_start, "warm_start") or self._network is None:
            return None
        for name in ("pretrained", "crf", *OF_NEW_ENCODERS):
            before = getattr(self._trained_with, name)
            if before != getattr(self._settings, name):
                raise ValueError(f"warm_start: the present weights are for {name}={before!r}")
        return self._network

    def _reading(self) -> Reading:
        """A file of version 1 has none, but its vocabulary shows how its corpus was split."""
        featurizer = self._fitted().featurizer
        if self._trained_reading is None and isinstance(featurizer, Vocabulary):
            return Reading(featurizer.splitter, raw_text=False)
        return self._trained_reading or Reading()

    def _intake(self) -> Intake:
        return self._new_intake(self._reading(), family_of(self._trained_with).reads_text)

    def fit(
        self: Self,
        corpus: Any,
        y: Any = None,
        *,
        dev: Any = None,
        epochs: int | None = None,
        batch_size: int | None = None,
        warm_start: bool = False,
        progress: bool = True,
        sample_weight: Any = None,
        callback: Callable[[Epoch], object] | None = None,
        checkpoint: Path | None = None,
    ) -> Self:
        """Trains on a corpus, or on sentences and their labels `y`, and returns the model.

        With `dev`, which is a corpus, a pair (X, y) or a share to hold out, the epoch that scores
        best is kept, and probabilities are calibrated. `epochs` and `batch_size` override the
        settings. `warm_start` goes on from the present weights, adding any new words and labels.
        `sample_weight` has a weight for each sentence. `callback` gets each epoch's record, and may
        return True to stop. `checkpoint` is a file to write after each epoch, from which the same
        call resumes. If training fails or is interrupted, the model stays as it was.
        """
        overrides = {"epochs": epochs, "batch_size": batch_size}
        given: dict[str, Any] = {k: v for k, v in overrides.items() if v is not None}
        settings = self._settings._replace(**given).checked()
        if callback is not None and not callable(callback):
            raise TypeError(f"callback: expected a function, got {type(callback).__name__}")
        if dev is None and isinstance(y, Sequence) and y and isinstance(y[0], Sentence):
            dev = y  # fit(corpus, dev)
            y = None
        earlier = self._earlier(warm_start)
        family = family_of(settings)

        intake = self._intake() if earlier else self._new_intake(Reading(), family.reads_text)
        data = intake.labelled(corpus, y, "corpus")
        if not earlier and not data.is_raw:
            words = itertools.chain.from_iterable(data.items)
            intake.reading = Reading(Splitter.learn(words), raw_text=False)
        self._check(data, getattr(corpus, "path", None))
        data = data._replace(weights=as_sample_weights(sample_weight, len(data.items)))
        data, held = self._held_out(data, dev, intake)
        data = data.select(data.weights.nonzero()[0].tolist())
        data, task = self._posed(data, head_of(earlier).classes if earlier else ())
        _check_classes(task)

        if not family.reads_features and have_features(itertools.chain.from_iterable(data.items)):
            raise ValueError("corpus: a pretrained encoder or a bag takes words with no features")
        network = family.create(task, data.items, earlier)
        if earlier:
            network.inherit(earlier)
        examples = network.featurizer.encode(data.items)
        watched = held and self._dev(network, held)
        history = train(
            network,
            examples,
            targets_for(head_of(network), data, settings.class_weight),
            _adjusted(family.recipe(task, examples), settings),
            dev=watched,
            patience=settings.patience,
            callback=callback,
            checkpoint=checkpoint,
            progress=progress,
        )
        if held and watched:
            calibrate(network, watched.examples, respelled(held.gold, task.classes))
        self._serve(network, settings.precision)
        self.history_ = history
        self._trained_reading = intake.reading
        column = corpus.column if isinstance(corpus, Corpus) else None
        self.feature_columns_ = self.feature_columns_ if earlier else ()
        self.column_ = self.column_ if earlier and column is None else column
        return self

    def _dev(self, network: Network, held: Labelled) -> Dev:
        gold = respelled(held.gold, head_of(network).classes)

        def score(trained: Network, examples: Sequence[Any]) -> float:
            """The span F1 where there are spans, and the accuracy where each has one label."""
            return self._scores(trained, examples, gold).micro_f1 or 0.0

        return Dev(network.featurizer.encode(held.items), score)

    def evaluate(self, corpus: Any, y: Any = None, *, sample_weight: Any = None) -> Scores:
        """Scores the model. A gold label that training never saw counts as a miss."""
        network = self._fitted()
        data = self._intake().labelled(corpus, y, "corpus")
        gold = respelled(data.gold, head_of(network).classes)
        weights = None if sample_weight is None else as_sample_weights(sample_weight, len(gold))
        return self._scores(network, network.featurizer.encode(data.items), gold, weights)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The span F1 if the labels mark spans, and otherwise the accuracy."""
        scores = self.evaluate(X, y, sample_weight=sample_weight)
        return scores.accuracy if scores.span_f1 is None else scores.span_f1

    @property
    def classes_(self) -> list[Label]:
        """The labels, in the order of `predict_proba`'s columns."""
        return Classes(head_of(self._fitted()).classes)

    @property
    def splitter_(self) -> Splitter:
        """Its `words(text)` splits a text as the training corpus was split."""
        return self._reading().splitter

    @classmethod
    def from_pretrained(
        cls: type[Self],
        name: str | os.PathLike[str],
        *,
        revision: str | None = None,
        precision: str = "float32",
    ) -> Self:
        """A finished model, head and labels included, from the Hugging Face hub or a folder."""
        model = object.__new__(cls)
        Estimator.__init__(model, pretrained=name, revision=revision, precision=precision)
        model._serve(family_of(model._settings).finished(cls._kind), precision)
        return model

    def save_pretrained(self, folder: Path) -> None:
        """Writes a folder that transformers loads. The encoder must be a pretrained one."""
        network = self._fitted()
        family_of(self._trained_with).export(network, folder)

    def onnx_inputs(self, sentences: Any) -> dict[str, Array]:
        """The arrays that the file of `to_onnx` takes, for a batch such as `predict` takes."""
        from .exporting import inputs_for

        return inputs_for(self._fitted(), self._intake().items(sentences))

    def _serve(self, network: Network, precision: str) -> None:
        super()._serve(network, precision)
        self._configure(self._given._replace(precision=precision))
        self._trained_with = self._settings

    def _describe(self) -> Fields:
        fields: Fields = {"settings": self._trained_with.to_json()}
        if self.column_ is not None:
            fields["column"] = self.column_
        if self.feature_columns_:
            fields["feature_columns"] = list(self.feature_columns_)
        if self._trained_reading is not None:
            fields.update(self._trained_reading.fields())
        return fields

    def _version(self, fields: Fields) -> int:
        is_first = (
            fields.keys() == {"settings", "vocabulary", "classes"}
            and fields["settings"].keys() == set(FIRST_SETTINGS)
            and fields["vocabulary"].keys() == {"words", "buckets"}
            and all(isinstance(label, str) for label in fields["classes"])
        )
        return 1 if is_first else 2

    def _rebuild(self, fields: Fields, tensors: Mapping[str, Any]) -> Network:
        self._configure(Settings.from_json(fields["settings"]))
        self.column_ = fields.get("column")
        self.feature_columns_ = as_labels(fields.get("feature_columns", []), "feature_columns")
        if "splitter" in fields:
            self._trained_reading = Reading.from_fields(fields)
        task = Task.from_fields(self._kind, fields)
        return family_of(self._settings).restore(task, fields, tensors)


def _check_classes(task: Task) -> None:
    if not task.classes:
        raise ValueError("corpus: no sentence has a label")
    if len(task.classes) == 1 and not task.multi_label:
        message = f"every label is {task.classes[0]!r}, so the model can give no other"
        warnings.warn(message, stacklevel=3)


def _adjusted(recipe: Recipe, settings: Settings) -> Recipe:
    """The family's recipe, but for what the user chose."""
    rate = recipe.learning_rate if settings.learning_rate is None else settings.learning_rate
    if rate > RASH * recipe.learning_rate:
        warnings.warn(
            f"learning_rate={rate:g} is far above the usual {recipe.learning_rate:g}, "
            "so training will probably fail",
            stacklevel=3,
        )
    return recipe._replace(
        learning_rate=rate,
        epochs=settings.epochs or recipe.epochs,
        batch_size=settings.batch_size or recipe.batch_size,
        frozen=settings.freeze,
    )
