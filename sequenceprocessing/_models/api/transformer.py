"""An embedder as a step of a scikit-learn Pipeline, with no need of scikit-learn."""

from __future__ import annotations

import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, TypeVar

from ..._bridge.arrays import Array
from ..settings import Settings

Self = TypeVar("Self", bound="Transformer")
_PARAMETERS = ("revision", "precision", "max_length")


class Transformer(ABC):
    """It learns nothing from the pipeline's data, so a clone shares its weights."""

    name: str
    history_: Sequence[Any]
    _settings: Settings

    @abstractmethod
    def transform(self, X: Any) -> Array: ...

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        """The same as `transform`."""
        return self.transform(X)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The arguments of the constructor."""
        return {"name": self.name, **{own: getattr(self._settings, own) for own in _PARAMETERS}}

    def set_params(self: Self, **params: Any) -> Self:
        """Opens the checkpoint again, with these arguments changed. Returns the model."""
        if params and self.history_:
            raise ValueError("set_params: it would lose the tuning; call save, and then load")
        if params:
            vars(self).update(vars(type(self)(**{**self.get_params(), **params})))
        return self

    def __sklearn_clone__(self: Self) -> Self:
        clone = object.__new__(type(self))
        vars(clone).update(vars(self))
        return clone

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Any:
        """Only scikit-learn calls this, so it has been imported."""
        utils = sys.modules["sklearn.utils"]
        return utils.Tags(
            estimator_type=None,
            target_tags=utils.TargetTags(required=False),
            transformer_tags=utils.TransformerTags(),
            input_tags=utils.InputTags(one_d_array=True, two_d_array=False, string=True),
        )
