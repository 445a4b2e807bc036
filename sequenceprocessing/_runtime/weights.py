"""A graph's parameters by name, and values that are fetched only when they are needed."""

from __future__ import annotations

import contextlib
import math
import threading
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Callable

import numpy as np

from .._bridge import Parameters
from .._bridge.arrays import Array, DType, as_shaped
from .._ir.node import Node, dims_of, number_of
from .._platform import system

BLOCK_CELLS = 1 << 18

# Taken for a change of many native calls. Python's lock is free meanwhile, so only a wait that
# also frees it, as this one does, can hold up a fork until the change is whole.
_CHANGING = threading.RLock()
system.hold_around_forks(_CHANGING)


@dataclass(frozen=True)
class Deferred:
    """A tensor that is read or drawn when `fetch` is called, so that many need not be held.

    `rows(start, stop)`, if there is one, gives a part of its first axis.
    """

    shape: tuple[int, ...]
    dtype: DType
    fetch: Callable[[], Array]
    rows: Callable[[int, int], Array] | None = None

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __array__(self, dtype: Any = None, copy: object = None) -> Array:
        return np.asarray(self.fetch(), dtype)

    def blocks(self) -> Iterator[Array]:
        """Its rows in order, about a megabyte at a time if they can be had apart."""
        if self.rows is None or self.size <= BLOCK_CELLS:
            yield self.fetch()
            return
        count = self.shape[0]
        step = max(BLOCK_CELLS * count // self.size, 1)
        for start in range(0, count, step):
            yield self.rows(start, min(start + step, count))


class Weights:
    """The inside of a graph's parameters. `weights_of(graph)` gives it to the rest of the package.

    A parameter whose first value is Deferred stays pending until `settle`, which fetches in the
    order of declaration. Loading a value first spares the fetch.
    """

    def __init__(self, dtype: DType, seed: int) -> None:
        self.dtype = dtype
        self.seed = seed
        self._first_seed = seed
        self.native = Parameters(seed)
        self.nodes: dict[str, Node] = {}
        self.frozen: frozenset[str] = frozenset()
        self.undecayed: set[str] = set()
        self.pending: dict[str, Deferred] = {}

    @cached_property
    def rng(self) -> np.random.Generator:
        """Made when it is first used, since importing numpy.random would slow a model's start."""
        return np.random.default_rng(self._first_seed)

    def add(self, name: str, value: Array | Deferred, decays: bool) -> int:
        """Makes room for a parameter, and returns its index."""
        if isinstance(value, Deferred):
            index = self.native.declare((self.dtype, tuple(value.shape)), decays)
            self.pending[name] = value
        else:
            index = self.native.append(value, decays)
        if not decays:
            self.undecayed.add(name)
        return index

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """Makes all that the block does one moment, for other threads and for a fork.

        It waits for neither lock while it has the other: a run that it waits for may be in a Python
        Function that forks, or that changes another graph.
        """
        while True:
            try:
                self.native.hold()
                if _CHANGING.acquire(blocking=False):
                    try:
                        yield
                    finally:
                        _CHANGING.release()
                    return
            finally:
                self.native.release()
            with _CHANGING:
                pass

    def settle(self, served: bool = False) -> None:
        """Fetches what is pending, a tensor at a time, and if `served` keeps each only packed."""
        if not self.pending:
            return
        with self.held():
            for name, value in list(self.pending.items()):
                self._fetch(name, value, "the value", served)
                if served:
                    self.native.keep_packed(number_of(self.nodes[name]))

    def _fetch(self, name: str, value: Deferred, what: str, served: bool = False) -> None:
        node = self.nodes[name]
        label = f"{what} of {name!r}"
        start = 0
        for rows in value.blocks():
            self.native.write_rows(number_of(node), start, rows, label, served)
            start += len(rows) if node.ndim else 1
        if node.ndim and start != dims_of(node)[0]:
            raise ValueError(f"{label}: expected {dims_of(node)[0]} rows, got {start}")
        self.pending.pop(name, None)

    def names(self, given: Iterable[object]) -> frozenset[str]:
        """The names of parameters, from names or nodes."""
        names = [
            item.name if isinstance(item, Node) and item in self.nodes.values() else item
            for item in given
        ]
        for name in names:
            if not isinstance(name, str) or name not in self.nodes:
                raise ValueError(f"the graph has no parameter {name!r}")
        return frozenset(map(str, names))

    def read(self, names: Iterable[str]) -> dict[str, Array]:
        """Copies of some parameters, all from one moment."""
        if not self.pending.keys().isdisjoint(names := list(names)):
            self.settle()
        indices = {name: number_of(self.nodes[name]) for name in names}
        return dict(zip(indices, self.native.read(list(indices.values()))))

    def deferred(self) -> dict[str, Deferred]:
        """Every parameter, to be copied out a part at a time."""

        def whole(name: str) -> Array:
            return self.read([name])[name]

        self.settle()
        return {
            name: Deferred(
                dims_of(node),
                self.dtype,
                partial(whole, name),
                partial(self.native.read_rows, number_of(node)),
            )
            for name, node in self.nodes.items()
        }

    def checked(
        self, values: Mapping[str, Any], what: str, *, strict: bool, complete: bool
    ) -> dict[str, Any]:
        """Clean arrays, or Deferreds, of the parameters' shapes."""
        if not isinstance(values, Mapping):
            found = type(values).__name__
            raise TypeError(f"{what}: expected a dict of arrays by name, got {found}")
        faults = {
            "missing": [name for name in self.nodes if name not in values] if complete else [],
            "unknown": [name for name in values if name not in self.nodes] if strict else [],
        }
        if complaints := [f"{kind} parameters {names}" for kind, names in faults.items() if names]:
            raise ValueError(f"{what}: {'; '.join(complaints)}")
        return {
            name: self.shaped(values[name], f"{what} of {name!r}", dims_of(node))
            for name, node in self.nodes.items()
            if name in values
        }

    def shaped(self, value: object, label: str, shape: tuple[int, ...]) -> Array | Deferred:
        if not isinstance(value, Deferred):
            return as_shaped(value, label, self.dtype, shape)
        if tuple(value.shape) != shape:
            raise ValueError(f"{label}: expected shape {shape}, got {tuple(value.shape)}")
        return value

    def load(self, values: Mapping[str, Array | Deferred]) -> None:
        """Sets what `checked` gave, as one change."""
        arrays = {name: v for name, v in values.items() if not isinstance(v, Deferred)}
        whole = {number_of(self.nodes[name]): array for name, array in arrays.items()}
        if len(arrays) == len(values) and not self.pending:
            self.native.write(whole)
            return
        with self.held():
            self.native.write(whole)
            for name, value in values.items():
                if isinstance(value, Deferred):
                    self._fetch(name, value, "state")
                self.pending.pop(name, None)

    def __getstate__(self) -> dict[str, Any]:
        """The graph puts the nodes back."""
        state = dict(vars(self), native=(self.read(self.nodes), self.native.dropout_step()))
        return dict(state, nodes={})

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, dtype=np.dtype(state["dtype"].name))
        values, step = state["native"]
        self.native = Parameters(self.seed)
        self.native.set_dropout_state(self.seed, step)
        for name, array in values.items():
            clean = as_shaped(array, name, self.dtype, array.shape)
            self.native.append(clean, name not in self.undecayed)
