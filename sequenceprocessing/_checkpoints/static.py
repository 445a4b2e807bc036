"""Static embeddings: the folders of Model2Vec, and sentence-transformers' `StaticEmbedding`."""

from __future__ import annotations

import posixpath
from typing import Any

import numpy as np

from .._bridge.arrays import FLOAT32, Array
from .._runtime.weights import Deferred
from .architectures.static import TABLE, Static
from .config import CONFIG
from .folder import Folder
from .tokenizer import WHOLE, load_tokenizer
from .weights import read_weights

MODULE = "StaticEmbedding"
MODEL2VEC = "embeddings"  # its name for the table
MODEL2VEC_LIMIT = 512


def read_static(folder: Folder, within: str) -> tuple[Static, Any, dict[str, Deferred]]:
    """The architecture, the tokenizer and the table. Each answers as the library that wrote it."""
    tokenizer = load_tokenizer(folder.path(posixpath.join(within, WHOLE)))
    tensors = read_weights(folder, within)
    limit = (tokenizer.truncation or {}).get("max_length")
    is_model2vec = MODEL2VEC in tensors
    if is_model2vec:
        limit = folder.json(posixpath.join(within, CONFIG)).get("max_length", MODEL2VEC_LIMIT)
    table = _folded(tensors) if is_model2vec else tensors[TABLE]
    if len(table.shape) != 2:
        raise ValueError(f"the table of embeddings: expected a matrix, got shape {table.shape}")
    config = {
        "model_type": "static",
        "vocab_size": table.shape[0],
        "hidden_size": table.shape[1],
        "max_length": limit,
        "model2vec": is_model2vec,
    }
    return Static(config), tokenizer, {TABLE: table}


def _folded(tensors: dict[str, Deferred]) -> Deferred:
    """Model2Vec may keep integers, rows that tokens share, and a weight for each token."""
    table = tensors.pop(MODEL2VEC)
    if unknown := tensors.keys() - {"mapping", "weights"}:
        raise ValueError(f"a static model with the tensor {min(unknown)!r} is not supported")
    if not tensors and table.dtype.kind == "f":
        return table
    cells = table.fetch()
    mapping = tensors["mapping"].fetch() if "mapping" in tensors else np.arange(len(cells))
    weights = tensors["weights"].fetch() if "weights" in tensors else np.ones(len(mapping))
    if mapping.dtype.kind not in "iu" or not ((mapping >= 0) & (mapping < len(cells))).all():
        raise ValueError(f"the tensor 'mapping': expected numbers of the table's {len(cells)} rows")
    if weights.shape != mapping.shape or mapping.ndim != 1:
        raise ValueError(f"the tensor 'weights': expected one for each of {mapping.size} tokens")

    def rows(start: int, stop: int) -> Array:
        return np.asarray(cells[mapping[start:stop]] * weights[start:stop, None], FLOAT32)

    return Deferred((len(mapping), *cells.shape[1:]), FLOAT32, lambda: rows(0, len(mapping)), rows)
