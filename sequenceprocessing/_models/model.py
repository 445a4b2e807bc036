"""What every model shares: one network, and one way to and from a file or a pickle."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, TypeVar

from .._bridge.arguments import as_choice
from .._bridge.arrays import Array
from .._files import container
from . import history
from .history import Epoch
from .network import Network
from .parts import Fields

Self = TypeVar("Self", bound="Model")


def as_precision(value: object, name: str = "precision") -> str:
    return as_choice(value, name, container.PRECISIONS)


class NotFittedError(ValueError, AttributeError):
    """As in scikit-learn, it is both, so that `hasattr(model, "classes_")` is False."""


class Model(ABC):
    """The base of all models. `Model.load` reads any of them."""

    _kinds: ClassVar[dict[str, type[Model]]] = {}  # the first class to declare each kind
    _kind: ClassVar[str]
    _network: Network | None = None
    history_: Sequence[Epoch] = ()  # of the last fit

    def __init_subclass__(cls) -> None:
        if "_kind" in vars(cls):
            cls._kinds.setdefault(cls._kind, cls)

    @abstractmethod
    def _describe(self) -> Fields:
        """What a file must hold beside the fields of the network's parts."""

    @abstractmethod
    def _rebuild(self, fields: Fields, tensors: Mapping[str, Any]) -> Network:
        """Takes the place of the constructor. The caller loads the tensors into the result."""

    @property
    def kind(self) -> str:
        """What its file calls it, such as "tagger"."""
        return self._kind

    def _fitted(self) -> Network:
        if self._network is None:
            raise NotFittedError(f"this {type(self).__name__} is not trained yet; call fit or load")
        return self._network

    def state_dict(self) -> dict[str, Array]:
        """Copies of the weights, by name."""
        return self._fitted().graph.state_dict()

    def _fields(self) -> Fields:
        fields = {**self._fitted().fields(), **self._describe()}
        if self.history_:
            fields["history"] = history.to_json(self.history_)
        return fields

    def _restore(self, fields: Fields, tensors: Mapping[str, Any], precision: str) -> None:
        network = self._rebuild(fields, tensors)
        network.load(tensors)
        self.history_ = history.from_json(fields.get("history", []))
        self._serve(network, precision)

    def _serve(self, network: Network, precision: str) -> None:
        network.serve(precision)
        self._network = network

    def save(self, path: container.Path, precision: str = "float32") -> None:
        """Writes one safetensors file, replacing any earlier one in a single step.

        With a `precision` of "bfloat16" or "int8", the file is a half or a quarter of the size.
        """
        as_precision(precision)
        network = self._fitted()
        fields = self._fields()
        container.write(
            path,
            self._kind,
            fields,
            network.tensors(),
            precision=precision,
            exact=network.head_parameters,
            version=self._version(fields),
        )

    def to_onnx(self, path: container.Path) -> None:
        """Writes an ONNX model in float32. It needs the `onnx` extra.

        A pretrained model takes a tokenizer's padded `input_ids` and `attention_mask`.
        """
        from .exporting import write_model

        write_model(self._fitted(), path)

    def _version(self, fields: Fields) -> int:
        """The oldest format version whose readers understand `fields`."""
        return 2

    @classmethod
    def load(cls: type[Self], path: container.Path, precision: str = "float32") -> Self:
        """Reads what `save` wrote, to answer at `precision`. No code in the file is run."""
        as_precision(precision)
        kinds: Mapping[str, Any] = {cls._kind: cls} if hasattr(cls, "_kind") else cls._kinds
        with container.read(path, *kinds) as (kind, fields, tensors):
            model: Self = object.__new__(kinds[kind])
            model._restore(fields, tensors, precision)
        return model

    def __getstate__(self) -> tuple[dict[str, Any], Any]:
        network = self._network
        attributes = {name: value for name, value in vars(self).items() if name != "_network"}
        if network is None:
            return attributes, None
        return attributes, (self._fields(), self.state_dict(), network.precision)

    def __setstate__(self, state: tuple[dict[str, Any], Any]) -> None:
        attributes, contents = state
        if contents is not None:
            self._restore(*contents)
        vars(self).update(attributes)
