"""Chooses the parts around a checkpoint's encoder."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Callable

import numpy as np

from ..._bridge.arguments import as_integer
from ..._checkpoints.architectures.base import HeadLayout
from ..._checkpoints.architectures.readout import Dense, Normalize, Readout
from ..._checkpoints.architectures.static import Static
from ..._checkpoints.checkpoint import LEAST_LIMIT, Description, read_checkpoint
from ..._checkpoints.config import BARE, TEXTS, TOKENS
from ..._checkpoints.modules import Usage
from ..._checkpoints.tokenizer_classes import set_prefix_space
from ..._checkpoints.weights import checked_tensor
from ..._ir.node import dims_of
from ..._runtime.weights import Deferred
from ..network.network import Network
from ..network.parts import Backbone, Fields, Form, Head, Recipe, Task, Trunk
from ..settings import Settings
from . import recipes
from .encoder import PretrainedEncoder, description_of
from .pairs import Pairs, TextsOrPairs
from .static import StaticTexts
from .subwords import Subwords, Texts, TextsPastPrompts
from .whitening import WHITENING, whiten


class Pretrained(Backbone):
    """A checkpoint's encoder, with the readout that its description has."""

    reads_text = True

    def __init__(
        self,
        settings: Settings,
        description: Description,
        tensors: Mapping[str, Deferred],
        trains: bool = False,
    ) -> None:
        if settings.max_length is not None:
            longest = description.architecture.longest
            limit = as_integer(settings.max_length, "max_length", LEAST_LIMIT, longest)
            description = description._replace(limit=limit)
        self.settings = settings
        self.description = description
        self.architecture = description.architecture
        self.tensors = dict(tensors)
        self.trains = trains

    @classmethod
    @contextlib.contextmanager
    def create(
        cls, settings: Settings, items: Sequence[Any], earlier: Network | None
    ) -> Iterator[Pretrained]:
        from ..._text.words import have_features  # which an embedder need not load to answer

        if have_features(itertools.chain.from_iterable(own for own in items if type(own) is list)):
            raise ValueError("corpus: a pretrained encoder takes words with no features")
        if earlier is not None:
            yield cls(settings, description_of(earlier), earlier.saved_tensors(), trains=True)
            return
        with read_checkpoint(str(settings.pretrained), settings.revision) as opened:
            yield _UnderNewHead(settings, *opened, trains=True)

    @classmethod
    def restore(cls, settings: Settings, fields: Fields, tensors: Mapping[str, Any]) -> Pretrained:
        return cls(settings, Description.from_json(fields["checkpoint"]), tensors)

    @classmethod
    @contextlib.contextmanager
    def opened(cls, settings: Settings) -> Iterator[Pretrained]:
        """The checkpoint as it stands."""
        with read_checkpoint(str(settings.pretrained), settings.revision) as opened:
            yield cls(settings, *opened)

    def finished(self, task: Task) -> Network:
        """A network that someone else trained, head and all."""
        if task.head_class is not None:
            self._take_head(task, task.head_class)
        network = Network(task.trunk(self), task)
        shapes = {name: dims_of(network.graph.parameters[name]) for name in network.head_parameters}
        head = {name: checked_tensor(self.tensors, name, shapes[name]) for name in shapes}
        network.load(head, strict=False)
        network.serve()
        return network

    def _take_head(self, task: Task, ending: str) -> None:
        architecture = self.architecture
        config = architecture.config
        if architecture.has_head(ending):
            head = architecture.word_head() if ending == TOKENS else architecture.text_head()
            self._read_out(head.readout)
        elif ending == TEXTS and config.is_frozen_classifier and architecture.has_head(BARE):
            self._read_out(self._without_classifier())
        else:
            raise ValueError(
                f"expected a {architecture.title}{ending}, got a {' or '.join(config.classes)}; "
                f"to train a new head on it, call {task.kind.title()}(pretrained=name).fit"
            )
        task.adopt(config.labels, config.problem)

    def _read_out(self, readout: Readout) -> None:
        self.description = self.description._replace(readout=readout)

    def _without_classifier(self) -> Readout:
        """Undoes the export of a frozen classifier, whose last module is its head."""
        readout = self.description.readout
        if not readout.steps or not isinstance(last := readout.steps[-1], Dense):
            raise ValueError("modules.json: expected a Dense module last, as the classifier")
        for name in [name for name in self.tensors if name.startswith(f"{last.name}.")]:
            self.tensors[name.replace(last.name, "classifier")] = self.tensors.pop(name)
        return readout._replace(steps=readout.steps[:-1])

    def for_words(self, classes: int, others: int) -> Trunk:
        from .words import Words  # an embedder has no need of what it imports

        recipe = recipes.head_alone if self.settings.freeze else recipes.of_words(self.architecture)
        return self._with_head(Words, self.architecture.word_head(), recipe)

    def for_texts(self, classes: int, exclusive: bool, form: Form) -> Trunk:
        recipe = recipes.of_texts(self.architecture)
        if self.settings.freeze:
            recipe = partial(recipes.head_alone, whitened=exclusive)
        return self._with_head(self._featurizer(form), self._text_head(), recipe)

    def for_ranking(self) -> Trunk:
        if self.description.usage.prompts.get(self.description.usage.default_prompt or ""):
            raise ValueError("a reranker with a default_prompt_name is not supported")
        return self.for_texts(1, False, Form.PAIRS)

    def for_vectors(self, prompts: Mapping[str, str]) -> Trunk:
        readout = self.description.readout
        if not readout.poolings:
            raise ValueError("an embedder needs pooling")
        usage = self.description.usage
        usage = usage._replace(prompts={**usage.prompts, **prompts})
        kind = self._featurizer(Form.TEXTS) if usage.pools_prompt else TextsPastPrompts
        featurizer = kind(self.description._replace(usage=usage))
        encoder = self._encoder(featurizer, readout.unnormalized())
        head = Head(normalizes=readout.normalizes, width=usage.width)
        pooler = {name: own for name, own in self.tensors.items() if name.startswith("pooler.")}
        spare = {name: np.asarray(own) for name, own in pooler.items()}
        return Trunk(
            featurizer, encoder, head, partial(recipes.contrastive, self.architecture), spare
        )

    def _featurizer(self, form: Form) -> type[Subwords]:
        if not isinstance(self.architecture, Static):
            return {Form.TEXTS: Texts, Form.PAIRS: Pairs, Form.EITHER: TextsOrPairs}[form]
        if form is Form.PAIRS:
            raise ValueError("static embeddings cannot read two texts together; tune an Embedder")
        return StaticTexts

    def _text_head(self) -> HeadLayout:
        """A frozen classifier's is a plain linear layer."""
        head = self.architecture.text_head()
        is_native = head.readout == self.description.readout
        return head if is_native else head._replace(name="classifier", bias=True)

    def _with_head(
        self, kind: type[Subwords], layout: HeadLayout, recipe: Callable[[int], Recipe]
    ) -> Trunk:
        pooling = "first" if layout.readout.poolings else None
        description = self.description._replace(usage=Usage({}))
        if bool(pooling) != bool(description.readout.poolings):
            raise ValueError("its pooling does not suit its head")
        featurizer = kind(description)
        dropout = self.settings.dropout
        if dropout is None:
            dropout = 0 if self.settings.freeze else layout.dropout
        encoder = self._encoder(featurizer, description.readout)
        return Trunk(featurizer, encoder, Head(dropout, layout.name, pooling, layout.bias), recipe)

    def _encoder(self, featurizer: Subwords, readout: Readout) -> PretrainedEncoder:
        own = self.settings
        return PretrainedEncoder(
            featurizer, readout, self.tensors, own.dropout, own.frozen_layers, self.trains
        )


class _UnderNewHead(Pretrained):
    """A fine-tuned model has the head that transformers gives it, so that it can be exported.

    A frozen classifier has a linear layer on the checkpoint's own sentence vector, whitened.
    """

    def for_words(self, classes: int, others: int) -> Trunk:
        set_prefix_space(self.description.tokenizer, True)  # for whoever reads the export
        head = self.architecture.word_head()
        self._start(head.readout, keep=head.is_pretrained)
        return super().for_words(classes, others)

    def for_ranking(self) -> Trunk:
        return self.for_texts(1, False, Form.PAIRS)  # an embedder's prompts are not a new head's

    def for_texts(self, classes: int, exclusive: bool, form: Form) -> Trunk:
        if not self.settings.freeze:
            head = self.architecture.text_head()
            self._start(head.readout, keep=head.is_pretrained)
            return super().for_texts(classes, exclusive, form)
        is_export = self.architecture.config.is_frozen_classifier
        own = self._without_classifier() if is_export else self.description.readout
        own = own.unnormalized().then(Normalize())
        width = own.widths(self.architecture.width)[-1]
        whitening = (Dense(WHITENING, width), Normalize()) if exclusive else ()
        self._start(own.then(*whitening), trained=len(own.steps))
        trunk = super().for_texts(classes, exclusive, form)
        adapt = whiten if exclusive else None
        return trunk._replace(recipe=lambda count: trunk.recipe(count)._replace(adapt=adapt))

    def _start(self, readout: Readout, trained: int = 0, keep: bool = False) -> None:
        """The steps after those that are `trained` are new, unless we may `keep` what is there."""
        widths = readout.widths(self.architecture.width)
        for step, width in zip(readout.steps[trained:], widths[trained:]):
            if not isinstance(step, Normalize) and not (
                keep and f"{step.name}.weight" in self.tensors
            ):
                for name, own in step.first_values(width).items():
                    self.tensors[f"{step.name}.{name}"] = Deferred(own.shape, own.dtype, own.copy)
        self._read_out(readout)
