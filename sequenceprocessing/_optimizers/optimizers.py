"""SGD, Adam and AdamW, with PyTorch's arguments and formulas."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np

from .._bridge import OptimizerState, constant
from .._bridge.arguments import as_instance, as_integer
from .._bridge.arrays import Array, as_array
from .._ir.node import Node, dims_of, number_of
from .._runtime.graph import Graph
from .._runtime.program import Inputs, Program, run_step, weights_of
from .._runtime.weights import Deferred
from .settings import CHECKS, Settings, check_nesterov, checked_groups


class Optimizer:
    """What the optimizers share. Every setting is an attribute, and may be assigned between steps.

    `max_grad_norm` clips the norm of all gradients together. `lr_decay` multiplies `lr` after each
    step. With `sparse`, a step leaves alone the rows of an embedding table that it did not use.

    Each of `groups`, such as `{"params": names, "lr": 1e-5}`, gives some parameters settings of
    their own. What a group leaves out, and every parameter in no group, follows the optimizer.
    """

    _method: ClassVar[str]
    lr: float
    lr_decay: float
    groups: list[Settings]

    def __init__(self, graph: Graph, *, groups: Any = None, **settings: Any) -> None:
        self.graph = as_instance(graph, "graph", Graph)
        self._names = tuple(settings)
        self._state = OptimizerState(weights_of(graph).native)
        for name, value in settings.items():
            setattr(self, name, value)
        self.groups = groups
        check_nesterov(settings)
        for group in self.groups:
            check_nesterov({**settings, **group})

    def __setattr__(self, name: str, value: object) -> None:
        if name == "learning_rate" or (name in CHECKS and name not in self._names):
            raise AttributeError(f"{type(self).__name__} has the settings {', '.join(self._names)}")
        if name == "groups":
            value = self._checked_groups(value)
        super().__setattr__(name, CHECKS[name](value, name) if name in CHECKS else value)

    def __repr__(self) -> str:
        settings = [f"{name}={value!r}" for name, value in self._settings().items()]
        groups = [f"groups=<{len(self.groups)}>"] if self.groups else []
        return f"{type(self).__name__}({', '.join(settings + groups)})"

    def _settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._names}

    def _checked_groups(self, groups: object) -> list[Settings]:
        given = [] if groups is None else groups
        return checked_groups(given, weights_of(self.graph), self._names)

    def _native_groups(self) -> tuple[list[Settings], list[int]]:
        """The optimizer's settings and each group's, and which of them each parameter has."""
        settings = self._settings()
        if not self.groups:
            return [self._native_settings(settings)], []
        groups = self._checked_groups(self.groups)  # its dicts may have been changed in place
        numbers = {name: i for i, group in enumerate(groups, 1) for name in group.pop("params")}
        each = [self._native_settings({**settings, **own}) for own in [{}, *groups]]
        return each, [numbers.get(name, 0) for name in weights_of(self.graph).nodes]

    def _native_settings(self, given: Settings) -> Settings:
        settings = dict(given)
        del settings["lr_decay"]
        settings["beta1"], settings["beta2"] = settings.pop("betas", (0, 0))
        return {
            **settings,
            "method": constant(self._method),
            "max_grad_norm": settings["max_grad_norm"] or 0,
        }

    def _moments(self, settings: Settings, groups: list[Settings]) -> dict[str, tuple[str, ...]]:
        """PyTorch's names for the arrays kept for each parameter."""
        moments = dict.fromkeys(weights_of(self.graph).nodes, _moment_names(settings))
        for group in groups:
            moments.update(dict.fromkeys(group["params"], _moment_names({**settings, **group})))
        return moments

    def step(self, program: Program, inputs: Inputs | None = None) -> Any:
        """Forward, backward and update, in one native call. Returns what `program.run` would.

        As in PyTorch, a parameter that the output does not depend on is left alone.
        """
        if as_instance(program, "program", Program).graph is not self.graph:
            raise ValueError("program: it belongs to another graph than the optimizer's")
        results = run_step(program, inputs, partial(self._state.step, *self._native_groups()))
        self._decay()
        return results

    def apply_gradients(self, grads: Mapping[str, Any]) -> None:
        """Updates from gradients by name, such as a sum over workers. Others are left alone."""
        weights = weights_of(self.graph)
        arrays = weights.checked(grads, "gradient", strict=True, complete=False)
        weights.settle()
        self._state.apply(
            *self._native_groups(),
            [None if name in weights.frozen else arrays.get(name) for name in weights.nodes],
        )
        self._decay()

    def _decay(self) -> None:
        if self.lr_decay != 1:
            self.lr *= self.lr_decay
            for group in self.groups:
                if "lr" in group:
                    group["lr"] *= self.lr_decay

    def state_dict(self) -> dict[str, Any]:
        """Copies of the settings and, for each parameter, of its step count and moments."""
        with weights_of(self.graph).held():
            state = deferred_state(self)
            for own in state["state"].values():
                own.update({name: own[name].fetch() for name in own.keys() - {"step"}})
        return state

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Restores what `state_dict` gave, all or none of it."""
        parameters = self.graph.parameters
        kind = self._method[len("METHOD_") :].lower()
        weights = weights_of(self.graph)
        steps: list[int] = []
        moments: list[Array | Deferred | None] = []
        try:
            if state["kind"] != kind:
                raise ValueError(
                    f"optimizer state: expected that of {kind!r}, got {state['kind']!r}"
                )
            settings = {name: CHECKS[name](state["settings"][name], name) for name in self._names}
            groups = self._checked_groups(state.get("groups"))
            kept = self._moments(settings, groups)
            for name in state["state"].keys() - parameters.keys():
                raise ValueError(f"optimizer state: the graph has no parameter {name!r}")
            for name, node in parameters.items():
                own = state["state"][name]
                steps.append(as_integer(own["step"], f"step of {name!r}", 0, 2**61))
                moments += _padded(
                    [weights.shaped(own[m], f"{m} of {name!r}", dims_of(node)) for m in kept[name]]
                )
        except KeyError as error:
            raise ValueError(f"optimizer state: {error} is missing") from None
        with weights.held():
            self._state.write(steps, [None if isinstance(m, Deferred) else m for m in moments])
            for place, moment in enumerate(moments):
                if isinstance(moment, Deferred):
                    self._fetch(*divmod(place, OptimizerState.MOMENTS), moment)
        vars(self).update(settings, groups=groups)

    def _fetch(self, index: int, moment: int, value: Deferred) -> None:
        first = 0
        for rows in value.blocks():
            cells = as_array(rows, "optimizer state", self.graph.dtype)
            self._state.exchange(index, moment, first, cells, writing=True)
            first += cells.size

    def _deferred(self, node: Node, moment: int) -> Deferred:
        shape = dims_of(node)

        def read(first: int, dims: tuple[int, ...]) -> Array:
            cells = np.empty(dims, node.dtype)
            self._state.exchange(number_of(node), moment, first, cells, writing=False)
            return cells

        def rows(start: int, stop: int) -> Array:
            return read(start * math.prod(shape[1:]), (stop - start, *shape[1:]))

        return Deferred(shape, node.dtype, lambda: read(0, shape), rows)

    def __getstate__(self) -> dict[str, Any]:
        return dict(vars(self), _state=self.state_dict())

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _state=OptimizerState(weights_of(state["graph"]).native))
        self.load_state_dict(state["_state"])


def deferred_state(optimizer: Optimizer) -> dict[str, Any]:
    """Its `state_dict`, with each moment left to be copied out a part at a time."""
    parameters = optimizer.graph.parameters
    settings = optimizer._settings()
    groups = optimizer._checked_groups(optimizer.groups)
    kept = optimizer._moments(settings, groups)
    steps = optimizer._state.read(_padded([]) * len(parameters))
    state = {
        name: {
            "step": step,
            **{moment: optimizer._deferred(node, i) for i, moment in enumerate(kept[name])},
        }
        for (name, node), step in zip(parameters.items(), steps)
    }
    kind = optimizer._method[len("METHOD_") :].lower()
    found = {"kind": kind, "settings": settings, "state": state}
    return {**found, "groups": groups} if groups else found


def _moment_names(settings: Settings) -> tuple[str, ...]:
    if "momentum" in settings:
        return ("momentum_buffer",) if settings["momentum"] else ()
    return ("exp_avg", "exp_avg_sq", "max_exp_avg_sq")[: 2 + settings["amsgrad"]]


def _padded(moments: list[Any]) -> list[Any]:
    return moments + [None] * (OptimizerState.MOMENTS - len(moments))


class SGD(Optimizer):
    """Gradient descent, with momentum if asked."""

    _method = "METHOD_SGD"

    def __init__(
        self,
        graph: Graph,
        lr: float = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        max_grad_norm: float | None = None,
        lr_decay: float = 1,
        sparse: bool = False,
        groups: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        super().__init__(
            graph,
            lr=lr,
            momentum=momentum,
            dampening=dampening,
            weight_decay=weight_decay,
            nesterov=nesterov,
            maximize=maximize,
            max_grad_norm=max_grad_norm,
            lr_decay=lr_decay,
            sparse=sparse,
            groups=groups,
        )


class Adam(Optimizer):
    """Adam. Its weight decay is added to the gradient, and is 0 by default."""

    _method = "METHOD_ADAM"
    _default_decay: ClassVar[float] = 0

    def __init__(
        self,
        graph: Graph,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float | None = None,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        max_grad_norm: float | None = None,
        lr_decay: float = 1,
        sparse: bool = False,
        groups: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        super().__init__(
            graph,
            lr=lr,
            betas=betas,
            eps=eps,
            weight_decay=self._default_decay if weight_decay is None else weight_decay,
            amsgrad=amsgrad,
            maximize=maximize,
            max_grad_norm=max_grad_norm,
            lr_decay=lr_decay,
            sparse=sparse,
            groups=groups,
        )


class AdamW(Adam):
    """Adam whose weight decay, 0.01 by default, shrinks the weights directly."""

    _method = "METHOD_ADAMW"
    _default_decay = 0.01
