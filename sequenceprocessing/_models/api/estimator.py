"""Settings, by scikit-learn's conventions but with no need of it."""

from __future__ import annotations

import copy
import inspect
import sys
from collections.abc import Mapping
from inspect import Parameter
from typing import TYPE_CHECKING, Any, Callable, ClassVar, TypeVar

from ..settings import TABLE, Settings
from .model import Model, T

if TYPE_CHECKING:
    from typing_extensions import Concatenate, ParamSpec

    P = ParamSpec("P")

Self = TypeVar("Self", bound="Estimator[Any]")


def _constructor(table: Callable[P, Settings]) -> Callable[Concatenate[Any, P], None]:
    """An `__init__` that takes the settings: the first two by position, and all by name."""
    kinds = [Parameter.POSITIONAL_OR_KEYWORD] * 3 + [Parameter.KEYWORD_ONLY] * len(TABLE)
    parameters = [Parameter("self", kinds[0]), *inspect.signature(table).parameters.values()]
    signature = inspect.Signature([own.replace(kind=k) for own, k in zip(parameters, kinds)])

    def __init__(self: Any, /, *arguments: Any, **settings: Any) -> None:
        try:
            signature.bind(self, *arguments, **settings)
        except TypeError as error:
            raise TypeError(f"{type(self).__name__}() {error}") from None
        self._configure(table(*arguments, **settings))
        self.history_ = []

    vars(__init__)["__signature__"] = signature
    __init__.__doc__ = "\n".join(f"{name}: {setting.help}" for name, setting in TABLE.items())
    return __init__


class Estimator(Model[T]):
    _estimator_type: ClassVar[str | None] = None
    _learnt: ClassVar[tuple[str, ...]] = ("_network", "history_", "distillation_")  # not in a clone
    _requests: Mapping[tuple[str, str], Any] = {}  # by method and argument

    __init__ = _constructor(Settings)

    def _configure(self, given: Settings) -> None:
        self._task_type(given)
        self._settings = given.checked()
        self._given = given  # in which a default still follows a change of the encoder

    def __getattr__(self, name: str) -> Any:
        if name in TABLE:
            return getattr(self._settings, name)
        return object.__getattribute__(self, name)  # for its error

    def __setattr__(self, name: str, value: object) -> None:
        if name in TABLE:
            kind = type(self).__name__
            raise AttributeError(f"{name} is fixed; pass it to {kind}() or to set_params")
        super().__setattr__(name, value)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The settings, as arguments for the constructor."""
        return dict(vars(self._settings))

    def set_params(self: Self, **params: Any) -> Self:
        """Changes settings, all or none, for the next `fit`. Returns the model."""
        for name in params:
            if name not in TABLE:
                raise ValueError(
                    f"{type(self).__name__} has no setting {name!r}; it has {', '.join(TABLE)}"
                )
        self._configure(self._given.replace(**params))
        return self

    def __repr__(self) -> str:
        settings = self._settings
        chief = "encoder" if settings.pretrained is None else "pretrained"
        usual = Settings(encoder=settings.encoder, pretrained=settings.pretrained)
        if settings.pretrained is None:
            usual = usual.replace(**settings.suited())
        shown = [
            chief,
            *(name for name in TABLE if getattr(settings, name) != getattr(usual, name)),
        ]
        arguments = (f"{name}={getattr(settings, name)!r}" for name in shown)
        return f"{type(self).__name__}({', '.join(arguments)})"

    def __sklearn_clone__(self: Self) -> Self:
        clone = object.__new__(type(self))
        kept = {name: value for name, value in vars(self).items() if name not in self._learnt}
        vars(clone).update(copy.deepcopy(kept), history_=[])
        return clone

    def set_fit_request(self: Self, **requests: bool | str | None) -> Self:
        """For scikit-learn's metadata routing: which arguments of `fit` it is to pass on."""
        return self._request("fit", requests)

    def set_score_request(self: Self, **requests: bool | str | None) -> Self:
        """Likewise, for `score`."""
        return self._request("score", requests)

    def _request(self: Self, method: str, requests: dict[str, Any]) -> Self:
        if unknown := requests.keys() - self._routed(method):
            raise TypeError(f"{method} has no argument {min(unknown)!r} to request")
        self._requests = {**self._requests, **{(method, k): v for k, v in requests.items()}}
        return self

    def _routed(self, method: str) -> list[str]:
        return list(inspect.signature(getattr(self, method)).parameters)[2:]

    def get_metadata_routing(self) -> Any:
        """Only scikit-learn calls this, so it has been imported."""
        routing = sys.modules["sklearn.utils.metadata_routing"].MetadataRequest(type(self).__name__)
        for method in ("fit", "score"):
            for name in self._routed(method):
                alias = self._requests.get((method, name))
                getattr(routing, method).add_request(param=name, alias=alias)
        return routing

    def __sklearn_is_fitted__(self) -> bool:
        return self._network is not None

    def __sklearn_tags__(self) -> Any:
        """Only scikit-learn calls this, so it has been imported."""
        utils = sys.modules["sklearn.utils"]
        own = {
            "classifier": {"classifier_tags": utils.ClassifierTags(multi_label=True)},
            "regressor": {"regressor_tags": utils.RegressorTags()},
        }
        return utils.Tags(
            estimator_type=self._estimator_type,
            target_tags=utils.TargetTags(required=True),
            input_tags=utils.InputTags(one_d_array=True, two_d_array=False, string=True),
            **own.get(self._estimator_type or "", {}),
        )
