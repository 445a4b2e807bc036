"""How like its training texts a classifier finds a text, so that it can say "none of these".

Familiarity is the cosine to the nearest class's centre. Its scale comes from texts that neither the
centres nor the encoder have met, since a model finds what it was trained on far too familiar.
"""

from __future__ import annotations

import base64
import zlib
from collections.abc import Iterable, Sequence
from typing import Any, Callable, ClassVar, NamedTuple

import numpy as np

from ..._bridge.arguments import as_choice, as_instance, as_integer
from ..._bridge.arrays import Array
from ..._text.characters import folded
from ..._text.sentences import Pair
from ..network.network import Network
from ..network.parts import Fields
from ..pretrained.whitening import unwhitener
from .nearest import directions

MOST_TEXTS = 4096  # that the centres are made of,
LEAST_OF_CLASS = 32  # unless that leaves a class fewer than this
PARTS = 3  # of those texts, each of which stands in turn for new ones
MOST_SCORES = 501  # that are kept, evenly by rank

GRAM = 4  # characters
BUCKET_BITS = 13
MOST_CHARACTERS = 2000  # of a text
_ODD = np.uint64(0x9E3779B97F4A7C15)

Groups = Sequence[Sequence[int]]  # for each text, the numbers of its classes


class Space:
    """Where texts are compared: here, among the vectors that the head reads."""

    name: ClassVar[str] = "vectors"
    reads_vectors: ClassVar[bool] = True

    def points(self, network: Network, given: Any) -> Any:
        return directions(given, "texts")

    def total(self, points: Any, places: Sequence[int]) -> Array:
        total: Array = points[list(places)].sum(0)
        return total

    def measure(self, sums: Array) -> Callable[[Any], Array]:
        """What gives each point's cosine to the nearest of the centres."""
        centres = directions(sums, "familiarity").T
        return lambda points: (points @ centres).max(1)


class Frozen(Space):
    """Among a frozen encoder's own vectors, as they were before the labels whitened them."""

    name = "frozen"
    _undo: Callable[[Array], Array] | None = None

    def points(self, network: Network, given: Any) -> Any:
        self._undo = self._undo or unwhitener(network)
        return self._undo(super().points(network, given))


class Spelling(Space):
    """Among runs of characters, weighted by rarity, which need no text to be kept from training."""

    name = "spelling"
    reads_vectors = False

    def points(self, network: Network, given: Any) -> Any:
        """For each item, the buckets of its runs."""
        texts = [f" {folded(_spelled(item)[:MOST_CHARACTERS])} ".ljust(GRAM) for item in given]
        encoded = "".join(texts).encode("utf-32-le", "surrogatepass")
        codes = np.frombuffer(encoded, "<u4").astype(np.uint64)
        owners = np.repeat(np.arange(len(texts)), list(map(len, texts)))
        count = max(len(codes) - GRAM + 1, 0)
        hashes = np.zeros(count, np.uint64)
        for start in range(GRAM):
            hashes = (hashes ^ codes[start : start + count]) * _ODD
        buckets = (hashes >> np.uint64(64 - BUCKET_BITS)).astype(np.int64)
        is_within = owners[:count] == owners[GRAM - 1 :]
        keys = np.sort((owners[:count] << BUCKET_BITS | buckets)[is_within])
        keys = keys[np.diff(keys, prepend=-1) > 0]
        starts = np.searchsorted(keys, np.arange(len(texts)) << BUCKET_BITS)
        return np.split(keys % (1 << BUCKET_BITS), starts)[1:]

    def total(self, points: Any, places: Sequence[int]) -> Array:
        buckets = np.concatenate([np.empty(0, np.int64), *(points[i] for i in places)])
        return np.bincount(buckets, minlength=1 << BUCKET_BITS).astype(np.float32)

    def measure(self, sums: Array) -> Callable[[Any], Array]:
        counts = sums.sum(0)
        rarity = np.log1p(counts.max() / (counts + 0.5))
        centres = directions(np.sqrt(sums) * rarity, "familiarity").T.copy()

        def nearest(buckets: Array) -> float:
            weights = rarity[buckets]
            return float((weights @ centres[buckets]).max() / np.sqrt(weights @ weights))

        return lambda points: np.array(list(map(nearest, points)))


SPACES = {kind.name: kind for kind in (Space, Frozen, Spelling)}


def _spelled(item: Any) -> str:
    if isinstance(item, Pair):
        return " ".join(map(_spelled, item))
    return item if isinstance(item, str) else " ".join(item)


def _members(groups: Groups, count: int, places: Any) -> list[list[int]]:
    members: list[list[int]] = [[] for _ in range(count)]
    for place in places:
        for number in groups[place]:
            members[number].append(place)
    return members


def sample(groups: Groups, count: int) -> list[int]:
    """The places of enough texts of each class, in order."""
    most = max(MOST_TEXTS // count, LEAST_OF_CLASS)
    members = _members(groups, count, range(len(groups)))
    return sorted({place for own in members for place in own[:: len(own) // most + 1]})


def sums_of(space: Space, points: Any, groups: Groups, count: int, places: Any) -> Array:
    return np.stack([space.total(points, own) for own in _members(groups, count, places)])


def crossed(space: Space, points: Any, groups: Groups, count: int) -> Array:
    """The familiarity of each third of the texts to the other two.

    Each class is cut into runs. Neighbouring rows often share an author or a phrase, so random or
    smaller parts would be more alike than new texts are. Halves would make the centres too rough.
    """
    chief = [own[:1] for own in groups]
    classes = [own for own in _members(chief, count, range(len(groups))) if len(own) > 1]
    parts: list[list[int]] = [[] for _ in range(PARTS)]
    for own in classes:
        for rank, place in enumerate(own):
            parts[rank * PARTS // len(own)].append(place)
    scores = [np.empty(0)]
    for held in filter(None, parts):
        rest = sorted(set(range(len(groups))).difference(held))
        measure = space.measure(sums_of(space, points, groups, count, rest))
        scores.append(measure([points[place] for place in held]))
    return np.concatenate(scores)


class Familiarity:
    """`sums` has the sum of each class's points, and `scores` the familiarities of new texts."""

    def __init__(self, space: Space, sums: Array, scores: Array) -> None:
        self.space = space
        self.sums = sums.astype("<f2")  # as a file holds them, so that loading changes no answer
        ranks = np.linspace(0, len(scores) - 1, min(len(scores), MOST_SCORES)).round()
        self.scores = np.sort(scores.astype(np.float64))[ranks.astype(int)].round(5)
        self._measure: Callable[[Any], Array] | None = None

    def rejects(self, network: Network, given: Any, share: float) -> Array:
        """Which of some vectors, or items, are less familiar than all but `share` of new texts."""
        self._measure = self._measure or self.space.measure(self.sums.astype(np.float32))
        least = np.quantile(self.scores, share) - 1e-4  # the centres were rounded
        below: Array = self._measure(self.space.points(network, given)) < least
        return below

    def to_json(self) -> Fields:
        return {
            "space": self.space.name,
            "shape": self.sums.shape,
            "sums": base64.b64encode(zlib.compress(self.sums.tobytes(), 1)).decode(),
            "scores": self.scores.tolist(),
        }

    @classmethod
    def from_json(cls, fields: Fields, count: int) -> Familiarity:
        space = SPACES[as_choice(fields["space"], "familiarity", SPACES)]()
        rows, width = fields["shape"]
        as_integer(rows, "familiarity", count, count)
        size = 2 * rows * as_integer(width, "familiarity", 1, 1 << 16)
        try:
            cells = zlib.decompressobj().decompress(base64.b64decode(fields["sums"]), size)
        except zlib.error as error:
            raise ValueError(f"familiarity: {error}") from None
        scores = np.array(as_instance(fields["scores"], "familiarity", list), np.float64)
        if not scores.size or not np.isfinite(scores).all():
            raise ValueError("familiarity: expected finite scores")
        return cls(space, np.frombuffer(cells, "<f2").reshape(rows, width), scores)


class Rejection(NamedTuple):
    """From one reading of some items: an `answer` with `width` columns, and which to reject."""

    familiarity: Familiarity | None
    share: float
    answer: str
    width: int

    @property
    def output(self) -> str:
        """The one to read."""
        has_vectors = self.familiarity is not None and self.familiarity.space.reads_vectors
        return f"{self.answer} and pooled" if has_vectors else self.answer

    def split(self, network: Network, items: Iterable[Any], rows: Array) -> tuple[Array, list[int]]:
        if self.familiarity is None:
            return rows, []
        answers, vectors = np.hsplit(rows, [self.width])
        given = vectors if self.familiarity.space.reads_vectors else items
        return answers, np.flatnonzero(
            self.familiarity.rejects(network, given, self.share)
        ).tolist()
