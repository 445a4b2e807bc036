"""What every model shares: one network, and one way to and from a file or a pickle."""

from __future__ import annotations

import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar, cast

from ..._bridge.arrays import Array
from ..._files import container
from ..._text.sentences import Pair
from ..data.pairs import each_text_or_pair
from ..network.long import Limited
from ..network.network import Network
from ..network.parts import Backbone, Fields, Task
from ..settings import Settings, checked
from ..training import history
from ..training.history import Epoch

if TYPE_CHECKING:
    from ..teaching.distilling.report import Distillation

Self = TypeVar("Self", bound="Model[Any]")
T = TypeVar("T", bound=Task)


class NotFittedError(ValueError, AttributeError):
    """As in scikit-learn, it is both, so that `hasattr(model, "classes_")` is False."""


class NotPretrainedError(ValueError, AttributeError):
    """Likewise."""


def backbone_for(settings: Settings) -> type[Backbone]:
    """Each loads when it is first used."""
    if settings.pretrained is None:
        from ..scratch.backbone import Scratch

        return Scratch
    from ..pretrained.backbone import Pretrained

    return Pretrained


class Model(ABC, Generic[T]):
    _task_type: ClassVar[type[Task]]
    _network: Network | None = None
    history_: Sequence[Epoch] = ()  # of the last fit
    distillation_: Distillation | None = None  # of a student, until it is trained further

    @abstractmethod
    def _describe(self) -> Fields:
        """What a file must hold beside the fields of the network's parts."""

    @abstractmethod
    def _recall(self, fields: Fields) -> Settings:
        """Undoes `_describe`, in place of the constructor."""

    @property
    def kind(self) -> str:
        """What its file calls it, such as "tagger"."""
        return self._task_type.kind

    def _fitted(self) -> Network:
        if self._network is None:
            # Whoever can catch scikit-learn's has imported it.
            kind = getattr(sys.modules.get("sklearn.exceptions"), "NotFittedError", NotFittedError)
            raise kind(self._why_unfitted())
        return self._network

    def _why_unfitted(self) -> str:
        return f"this {type(self).__name__} is not trained yet; call fit or load"

    def _subwords(self) -> Limited:
        if not isinstance(featurizer := self._fitted().featurizer, Limited):
            raise NotPretrainedError("a model from scratch reads every word, and has no tokens")
        return featurizer

    def count_tokens(self, texts: Any) -> Any:
        """For each text or pair, or for one, its tokens before any cut, special ones included."""
        count = self._subwords().count
        if isinstance(texts, (str, Pair)):
            return count(texts)
        return list(map(count, each_text_or_pair(texts, "texts")))

    def _task(self) -> T:
        return cast(T, self._fitted().task)

    def _new_task(self, settings: Settings) -> T:
        return cast(T, self._task_type(settings, backbone_for(settings).reads_text))

    def _take(self, network: Network) -> None:
        self._network = network
        vars(self).pop("distillation_", None)

    def _open(self, settings: Settings) -> None:
        """Becomes the finished model that `settings.pretrained` names."""
        from ..pretrained.backbone import Pretrained

        with Pretrained.opened(settings) as backbone:
            self._take(backbone.finished(self._new_task(settings)))

    def _export(self, folder: container.Path) -> None:
        from ..._checkpoints.export import write_checkpoint
        from ..pretrained.encoder import description_of

        network = self._fitted()
        description = description_of(network)
        tensors = network.task.exported_tensors(network.saved_tensors(), network.trunk.head)
        write_checkpoint(folder, description, tensors, **network.task.exported())

    def state_dict(self) -> dict[str, Array]:
        """Copies of the weights, by name."""
        return self._fitted().graph.state_dict()

    def _fields(self) -> Fields:
        fields = {**self._fitted().fields(), **self._describe()}
        if self.history_:
            fields["history"] = history.to_json(self.history_)
        return fields

    def _restore(
        self,
        fields: Fields,
        tensors: Mapping[str, Any],
        precision: str,
        max_length: int | None = None,
    ) -> None:
        settings = self._recall(fields).replace(precision=precision)
        if max_length is not None:
            settings = settings.replace(max_length=max_length).checked()
        task = self._new_task(settings)
        task.restore(fields)
        backbone = backbone_for(settings).restore(settings, fields, tensors)
        network = Network(task.trunk(backbone), task)
        network.load({k: v for k, v in tensors.items() if k not in network.trunk.spare})
        network.serve()
        self.history_ = history.from_json(fields.get("history", []))
        self._take(network)

    def save(self, path: container.Path, precision: str = "float32") -> None:
        """Writes one safetensors file, replacing any earlier one in a single step.

        A `precision` of "float16" or "bfloat16" halves the file, and "int8" makes it a quarter.
        """
        checked("precision", precision)
        network = self._fitted()
        fields = self._fields()
        container.write(
            path,
            self.kind,
            fields,
            network.saved_tensors(),
            precision=precision,
            exact=network.head_parameters,
            version=self._version(fields),
        )

    def to_onnx(self, path: container.Path) -> None:
        """Writes an ONNX model in float32. It needs the `onnx` extra.

        A pretrained model takes a tokenizer's padded `input_ids` and `attention_mask`.
        """
        from .onnx import write_model

        write_model(self._fitted(), path)

    def _version(self, fields: Fields) -> int:
        """The oldest format version whose readers understand `fields`."""
        return max(self._fitted().version, 2)

    @classmethod
    def load(
        cls: type[Self],
        path: container.Path,
        precision: str = "float32",
        *,
        max_length: int | None = None,
    ) -> Self:
        """Reads what `save` wrote, to answer at `precision`. No code in the file is run."""
        model: Self = load_one_of([cls], path, precision, max_length)
        return model

    def __getstate__(self) -> tuple[dict[str, Any], Any]:
        network = self._network
        attributes = {k: v for k, v in vars(self).items() if k not in ("_network", "_team")}
        if network is None:
            return attributes, None
        return attributes, (
            self._fields(),
            {**self.state_dict(), **network.trunk.spare},
            network.precision,
        )

    def __setstate__(self, state: tuple[dict[str, Any], Any]) -> None:
        attributes, contents = state
        if contents is not None:
            self._restore(*contents)
        vars(self).update(attributes)


def load_one_of(
    classes: Sequence[type[Model[Any]]],
    path: container.Path,
    precision: str,
    max_length: int | None,
) -> Any:
    checked("precision", precision)
    by_kind = {own._task_type.kind: own for own in classes}
    with container.read(path, *by_kind) as (kind, fields, tensors):
        model = object.__new__(by_kind[kind])
        model._restore(fields, tensors, precision, max_length)
    return model
