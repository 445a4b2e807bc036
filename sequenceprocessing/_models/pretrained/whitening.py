"""Before a frozen classifier's head: centre the vectors, and damp what varies within a class."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Callable

import numpy as np

from ..._bridge.arrays import Array
from ..network.network import Network
from ..network.parts import Targets

WHITENING = "whitening"  # a dense layer of the encoder, which starts as the identity
SHRINKAGE = 7  # a direction with this many times the mean variance is damped by √2


def damping(vectors: Array, labels: Array) -> Array:
    """The inverse root of the classes' common covariance, shrunk towards the identity."""
    sums = np.zeros((labels.max() + 1, vectors.shape[1]))
    np.add.at(sums, labels, vectors)
    residuals = vectors - sums[labels] / np.bincount(labels)[labels, None]
    variances, directions = np.linalg.eigh(residuals.T @ residuals)
    relative = variances / max(SHRINKAGE * variances.mean(), 1e-9)
    matrix: Array = directions / np.sqrt(1 + relative) @ directions.T
    return matrix


def whiten(
    network: Network, encoded: Sequence[Array], targets: Targets
) -> Callable[[Array], Array]:
    """Fits the layer, and gives what it and the normalising after it now make of a vector."""
    vectors = np.concatenate(encoded)
    matrix = damping(vectors, np.concatenate(targets["labels"]))
    bias = -matrix @ vectors.mean(0, dtype=np.float64)
    layer = {f"{WHITENING}.weight": matrix, f"{WHITENING}.bias": bias}
    network.graph.load_state_dict(layer, strict=False)

    def whitened(rows: Array) -> Array:
        moved = rows @ matrix.T + bias
        lengths = np.linalg.norm(moved, axis=1, keepdims=True)
        return np.asarray(moved / np.maximum(lengths, 1e-12), np.float32)

    return whitened


def unwhitener(network: Network) -> Callable[[Array], Array]:
    """What gives back the vectors that the layer, if there is one, was given.

    Normalising lost a vector's distance from the centre, but only one distance gives it length 1.
    """
    tensors = network.tensors()
    if f"{WHITENING}.weight" not in tensors:
        return lambda rows: rows
    inverse = np.linalg.pinv(tensors[f"{WHITENING}.weight"].fetch().astype(np.float64))
    centre = -inverse @ tensors[f"{WHITENING}.bias"].fetch()

    def unwhitened(rows: Array) -> Array:
        rays = rows @ inverse.T
        rays /= np.maximum(np.linalg.norm(rays, axis=1, keepdims=True), 1e-12)
        along = rays @ centre
        distances = np.sqrt(np.maximum(along**2 + 1 - centre @ centre, 0)) - along
        return np.asarray(centre + distances[:, None] * rays, np.float32)

    return unwhitened
