"""Taggers and classifiers on a pretrained encoder."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from .._bridge.arrays import FLOAT32
from .._files.container import Path
from .._pretrained.checkpoint import Description, read_checkpoint
from .._pretrained.config import TEXTS, TOKENS
from .._pretrained.export import write_with_head, write_with_modules
from .._pretrained.modules import Usage
from .._pretrained.readout import Dense, Readout
from .._runtime.weights import Deferred
from .._text.schemes import Scheme
from . import tuning
from .classes import Task
from .family import Family
from .heads import LabelHead, TextLabels, WordCrf, head_for
from .network import Network
from .parts import Fields, Recipe
from .pretrained_encoder import PretrainedEncoder, description_of, load_linear
from .subwords import Texts, Words
from .whitening import WHITENING, whiten

MULTI_LABEL = "multi_label_classification"


def _is_native(description: Description) -> bool:
    """Whether transformers has a class for this model. It has none that pools by the mean."""
    return description.readout in (None, Readout.of_classifier(description.config))


def _head_name(description: Description) -> str:
    has_pooler = description.readout == Readout.of_classifier(description.config)
    return description.config.family.classifier if has_pooler else "classifier"


def _identity(name: str, width: int) -> dict[str, Deferred]:
    """A new dense layer that starts by passing on what the encoder knows."""
    return {
        f"{name}.weight": Deferred((width, width), FLOAT32, partial(np.eye, width, dtype=FLOAT32)),
        f"{name}.bias": Deferred((width,), FLOAT32, partial(np.zeros, width, FLOAT32)),
    }


class Pretrained(Family):
    """A fine-tuned model has the head that transformers gives its family, so it can be exported.

    A frozen classifier has a linear layer on the checkpoint's own sentence vector, whitened.
    """

    reads_text = True
    _adapt: Any = None  # a warm start keeps the whitening that its head was trained on

    def _open(self) -> Any:
        assert self.settings.pretrained is not None
        return read_checkpoint(self.settings.pretrained, self.settings.revision)

    def _network(
        self, task: Task, description: Description, tensors: Mapping[str, Deferred]
    ) -> Network:
        if (task.kind == "tagger") != (description.readout is None):
            raise ValueError(f"its pooling does not suit a {task.kind}")
        self._config = description.config
        dropout = self.settings.dropout
        featurizer = Words(description) if task.kind == "tagger" else Texts(description, "ones")
        encoder = PretrainedEncoder(featurizer, tensors, dropout)
        if dropout is None:
            dropout = 0 if self.settings.freeze else description.config.dropout
        head = head_for(task, dropout, name=_head_name(description), pooling="first")
        return Network(featurizer, encoder, head, self.settings.seed)

    def create(self, task: Task, items: Sequence[Any], earlier: Network | None) -> Network:
        if earlier is not None:
            return self._network(task, description_of(earlier), earlier.tensors())
        with self._open() as (description, tensors):
            config = description.config
            if task.kind == "tagger":
                readout = None
            elif self.settings.freeze:
                readout = description.readout
                if config.is_frozen_classifier:
                    readout = _without_classifier(readout, tensors)
                readout = readout.ending(normalized=True)
                if not task.multi_label:
                    self._adapt = whiten
                    width = readout.widths(config.width)[-1]
                    readout = readout._replace(
                        steps=(*readout.steps, Dense(WHITENING, width), None)
                    )
                    tensors |= _identity(WHITENING, width)
            else:
                readout = Readout.of_classifier(config)
                tensors |= _identity(config.family.pooler, config.width)
            description = description._replace(readout=readout, usage=Usage({}))
            return self._network(task, description, tensors)

    def restore(self, task: Task, fields: Fields, tensors: Mapping[str, Any]) -> Network:
        return self._network(task, Description.from_json(fields["checkpoint"]), tensors)

    def recipe(self, task: Task, examples: Sequence[Any]) -> Recipe:
        if self.settings.freeze:
            return tuning.head_alone(task, len(examples))._replace(adapt=self._adapt)
        return tuning.fine_tuning(self._config, task.kind, len(examples))

    def finished(self, kind: str) -> Network:
        with self._open() as (description, tensors):
            config = description.config
            wanted = TOKENS if kind == "tagger" else TEXTS
            labels = config.labels(wanted)
            readout = None if kind == "tagger" else Readout.of_classifier(config)
            if labels is None and kind == "classifier" and config.is_frozen_classifier:
                labels = config.labels("Model")
                readout = _without_classifier(description.readout, tensors)
            if labels is None:
                raise ValueError(
                    f"expected a {config.family.title}{wanted}, got a "
                    f"{' or '.join(config.architectures)}; to train a new head on it, call "
                    f"{kind.title()}(pretrained=name).fit"
                )
            multi_label = kind == "classifier" and config.given.get("problem_type") == MULTI_LABEL
            if kind == "classifier" and config.gives_score:
                raise ValueError("it gives a score, not a class; Reranker loads it")
            description = description._replace(readout=readout, usage=Usage({}))
            scheme = Scheme.of_classes(labels) if kind == "tagger" else None
            network = self._network(
                Task(kind, [*labels], multi_label, scheme), description, tensors
            )
            load_linear(network, _head_name(description), tensors)
            return network

    def export(self, network: Network, folder: Path) -> None:
        description = description_of(network)
        head = network.head
        assert isinstance(head, LabelHead)
        if isinstance(head, WordCrf):
            raise ValueError("save_pretrained: transformers has no CRF head; use save")
        tensors = network.tensors()
        if description.readout is None:
            write_with_head(folder, description, tensors, TOKENS, head.classes)
            return
        problem = MULTI_LABEL if isinstance(head, TextLabels) else "single_label_classification"
        if _is_native(description):
            write_with_head(folder, description, tensors, TEXTS, head.classes, problem_type=problem)
            return
        steps = (*description.readout.steps, Dense(head.name, len(head.classes)))
        write_with_modules(
            folder,
            description._replace(readout=description.readout._replace(steps=steps)),
            tensors,
            id2label=dict(enumerate(map(str, head.classes))),
            problem_type=problem,
            frozen_classifier=True,
        )


def _without_classifier(readout: Readout, tensors: dict[str, Deferred]) -> Readout:
    """Undoes the export of a frozen classifier, whose last module is its head."""
    last = readout.steps[-1] if readout.steps else None
    if last is None:
        raise ValueError("modules.json: expected a Dense module last, as the classifier")
    for name in [name for name in tensors if name.startswith(f"{last.name}.")]:
        tensors[name.replace(last.name, "classifier")] = tensors.pop(name)
    return readout._replace(steps=readout.steps[:-1])
