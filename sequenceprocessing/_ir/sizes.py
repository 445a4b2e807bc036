"""Symbolic sizes: negative numbers that are equal when named alike or unified by an edge."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Union

from .._bridge import UNKNOWN, Dims

Size = Union[int, str, None]


class Sizes:
    """A union-find over symbols. The root of a class is its literal, or else its first name."""

    def __init__(self) -> None:
        self._parents: dict[int, int] = {}
        self._symbols: dict[str, int] = {}
        self._names: dict[int, str] = {}
        self.newest = UNKNOWN  # symbols count down from here

    def copy(self) -> Sizes:
        copy = Sizes()
        copy._parents = dict(self._parents)
        copy._symbols = dict(self._symbols)
        copy._names = dict(self._names)
        copy.newest = self.newest
        return copy

    def symbol(self, name: str | None = None) -> int:
        if name in self._symbols:
            return self._symbols[name]
        self.newest -= 1
        if name is not None:
            self._symbols[name] = self.newest
            self._names[self.newest] = name
        return self.newest

    def find(self, size: int) -> int:
        root = size
        while root in self._parents:
            root = self._parents[root]
        while size != root:
            parent = self._parents[size]
            self._parents[size] = root
            size = parent
        return root

    def resolve(self, dims: Dims) -> Dims:
        return tuple([size if size >= 0 else self.find(size) for size in dims])

    def describe(self, dims: Dims) -> tuple[Size, ...]:
        return tuple(size if size >= 0 else self._names.get(size) for size in self.resolve(dims))

    def unify(self, sizes: Sequence[int]) -> None:
        """Makes sizes equal, two by two; or raises, and changes nothing."""
        links: dict[int, int] = {}

        def root(size: int) -> int:
            size = self.find(size)
            while size in links:
                size = links[size]
            return size

        for pair in zip(sizes[::2], sizes[1::2]):
            weak, strong = sorted(map(root, pair), key=lambda s: (s >= 0, s in self._names, s))
            if weak >= 0 and weak != strong:
                raise ValueError(f"one size would have to be both {weak} and {strong}")
            if weak != strong:
                links[weak] = strong
        self._parents.update(links)
