"""A vector for each text."""

from __future__ import annotations

import operator
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from ..._bridge.arguments import as_flag, as_instance, as_integer
from ..._bridge.arrays import Array, as_array
from ..._checkpoints.modules import Usage
from ..._feedback import progress_bar, warn
from ..._files.container import Path
from ..._text.chunks import Chunk
from ...metrics import SearchScores
from ..data.checking import as_rows, each_text
from ..network.long import Merge, Reader, mean, mean_direction
from ..network.network import Network
from ..pretrained.encoder import description_of
from ..pretrained.subwords import Subwords
from ..tasks.embedding import Embedding
from ..tasks.nearest import directions, nearest
from .callers import is_called_by
from .checkpoint_model import CheckpointModel
from .searching import Found, as_table, evaluate_search
from .transformer import Transformer

ROLES = {"query": ("query",), "document": ("document", "passage", "corpus")}  # names of prompts


class Finish(NamedTuple):
    """What `normalize` and `dimensions` ask of a network's vectors."""

    output: str
    is_unit: bool
    dimensions: int | None

    @property
    def merge(self) -> Merge:
        return mean_direction if self.is_unit else mean

    def shortened(self, vectors: Array, name: str) -> Array:
        if self.dimensions is None:
            return vectors
        kept = vectors[:, : self.dimensions]
        return directions(kept, name) if self.is_unit else kept.copy()


class Embedder(CheckpointModel[Embedding], Transformer):
    """Turns texts into vectors. Threads may share one, and it can be pickled.

    embedder = Embedder("sentence-transformers/all-MiniLM-L6-v2")
    embedder.encode(["a quiet room", "a noisy street"])

    `fit` draws each pair's texts together, and away from the second texts of the rest of a batch.
    With scores, it learns instead to order the pairs' cosines as those are.
    """

    _task_type = Embedding

    def __init__(
        self,
        name: Path,
        *,
        revision: str | None = None,
        precision: str = "float32",
        max_length: int | None = None,
    ) -> None:
        """`name` is on the hub, or a folder. It reads `max_length` tokens of a text."""
        self._open_name(name, revision, precision, max_length)

    @property
    def width(self) -> int:
        """The length of a vector."""
        return int(self._fitted().outputs["vector"].shape[1] or 0)

    @property
    def prompts(self) -> dict[str, str]:
        """The checkpoint's prompts, by name."""
        return dict(self._usage().prompts)

    def _usage(self) -> Usage:
        return description_of(self._fitted()).usage

    def _prefix(self, prompt: str | None) -> str:
        usage = self._usage()
        prompt = usage.default_prompt if prompt is None else as_instance(prompt, "prompt", str)
        return usage.prompts.get(prompt, prompt) if prompt else ""

    def _prompt_of(self, role: str) -> str:
        """The name under which the checkpoint has it."""
        return next(filter(self._usage().prompts.get, ROLES[role]), role)

    def encode(
        self,
        texts: Any,
        normalize: bool | None = None,
        prompt: str | None = None,
        *,
        long: str = "cut",
        dimensions: int | None = None,
        progress: bool = False,
    ) -> Array:
        """A float32 (texts, width) array, from any iterable of texts. One string gives (width,).

        `normalize` gives vectors of length 1, and by default the checkpoint decides. `prompt` goes
        before each text: it is the name of one of `prompts`, or else the text to put there.
        A text past `max_length` is "cut", with a warning; an "error"; or read in "windows", whose
        mean it gets. `dimensions` keeps so many of a vector's first cells, before any normalising.
        """
        finish = self._finish(normalize, dimensions)
        prefix = self._prefix(prompt)
        reader = Reader(self._fitted(), finish.output, "texts", long, finish.merge, prefix)
        is_one = isinstance(texts, str)
        unread = (texts,) if is_one else each_text(texts, "texts")
        if as_flag(progress, "progress"):
            with progress_bar(
                True, 1 if is_one else operator.length_hint(texts), unit="text"
            ) as bar:
                vectors = reader.rows(unread, bar)
        else:
            vectors = reader.rows(unread)
        vectors = finish.shortened(vectors, "texts")
        return vectors[0] if is_one else vectors

    def _finish(self, normalize: bool | None, dimensions: int | None) -> Finish:
        output, is_unit = "vector", self._fitted().trunk.head.normalizes
        if normalize is not None:
            is_unit = as_flag(normalize, "normalize")
            output = "unit" if is_unit else "raw"
        if dimensions is not None:
            as_integer(dimensions, "dimensions", 1, self.width)
        return Finish(output, is_unit, dimensions)

    def encode_query(self, texts: Any, normalize: bool | None = None, **options: Any) -> Array:
        """`encode`, after the checkpoint's prompt for queries, if it has one."""
        return self.encode(texts, normalize, self._prompt_of("query"), **options)

    def encode_document(self, texts: Any, normalize: bool | None = None, **options: Any) -> Array:
        """`encode`, after the checkpoint's prompt for documents or passages, if it has one."""
        return self.encode(texts, normalize, self._prompt_of("document"), **options)

    def transform(self, X: Any) -> Array:
        """`encode`, under the name that scikit-learn calls."""
        return self.encode(each_text(X, "X"))

    def count_tokens(self, texts: Any, prompt: str | None = None) -> Any:
        """For each text, or for one, its tokens before any cut, with any prompt's."""
        prefix = self._prefix(prompt)
        if isinstance(texts, str):
            return super().count_tokens(prefix + texts)
        return super().count_tokens(prefix + text for text in each_text(texts, "texts"))

    def split(
        self, text: str, max_tokens: int | None = None, overlap: int = 0, prompt: str | None = None
    ) -> list[Chunk]:
        """Chunks of at most `max_tokens`, cut at paragraphs, or else at sentences or words.

        Each begins with up to `overlap` tokens of the one before. It leaves room for the `prompt`,
        and by default for that of `encode` or of `encode_document`.
        """
        limit = self.max_length
        if max_tokens is not None:
            limit = as_integer(max_tokens, "max_tokens", 1, limit)
        names = [None, self._prompt_of("document")] if prompt is None else [prompt]
        prompts = list(set(map(self._prefix, names)))
        featurizer = cast(Subwords, self._fitted().featurizer)
        shared = as_integer(overlap, "overlap", 0)
        return list(featurizer.chunks(as_instance(text, "text", str), limit, shared, prompts))

    def similarity(self, a: Any, b: Any) -> Array:
        """The cosine of each of `a` with each of `b`, which are texts or their vectors.

        As with `@`, a side that is one text or one vector has no axis in the result.
        """
        self._check_similarity()
        cosines: Array = self._directions(a, "a") @ self._directions(b, "b").T
        return cosines

    def _check_similarity(self) -> None:
        meant = self._usage().similarity
        is_cosine = meant.startswith("dot") and self._fitted().trunk.head.normalizes
        if meant != "cosine" and not is_cosine:
            warn(f"{self.name} has similarity_fn_name={meant!r}, but this gives cosines")

    def _directions(
        self, values: Any, name: str, prompt: str | None = None, width: int | None = None
    ) -> Array:
        """Of texts or vectors, or of one. Vectors must have that `width`: by default, ours."""
        if hasattr(values, "columns"):  # one of its columns could be of texts or of numbers
            raise TypeError(f"{name}: expected texts or their vectors, got a table; call to_numpy")
        if not isinstance(values, (str, np.ndarray)):
            values = list(as_rows(values, name, "texts or their vectors"))
        if isinstance(values, str) or not len(values) or isinstance(values[0], str):
            return self.encode(values, True, prompt)
        vectors = as_array(values, name, np.dtype(np.float32))
        width = width or self.width
        if vectors.ndim > 2 or vectors.shape[-1] != width:
            raise ValueError(f"{name}: expected vectors of width {width}, got {vectors.shape}")
        return directions(np.atleast_2d(vectors), name).reshape(vectors.shape)

    def search(self, queries: Any, vectors: Any, top_k: int = 10) -> Any:
        """For each query, or for one, the `(index, cosine)` of the nearest vectors, best first.

        It is exact, and holds only a block of `vectors` at a time, so they may be a mapped file.
        Queries are texts, which go through `encode_query`, or vectors.
        """
        self._check_similarity()
        count = as_integer(top_k, "top_k", 0)
        table = as_table(vectors, self.width)
        asked = self._directions(queries, "queries", self._prompt_of("query"), table.shape[1])
        if asked.shape[-1] != table.shape[1]:
            raise ValueError(
                f"vectors: expected the width of {self.name}, {self.width}, got {table.shape[1]}; "
                "if they were cut, give encode_query(queries, dimensions=...) as the queries"
            )
        indices, cosines = nearest(np.atleast_2d(asked), table, count)
        found: list[Found] = list(map(list, map(zip, indices.tolist(), cosines.tolist())))
        return found if asked.ndim == 2 else found[0]

    def evaluate_search(
        self,
        queries: Any,
        documents: Any,
        relevant: Any,
        reranker: Any = None,
        *,
        k: int = 10,
        candidates: int = 30,
        long: str = "cut",
    ) -> SearchScores:
        """nDCG, recall and MRR of the first `k` results of searching `documents` for each query.

        `relevant` has, for each query, the indices of its documents, or a dict of their grades.
        Where `queries` or `documents` is a dict of texts, its keys stand for the indices.
        A `reranker` sorts the first `candidates` anew.
        """
        return evaluate_search(self, queries, documents, relevant, reranker, k, candidates, long)

    def _scores(self, pairs: Sequence[Sequence[str]], long: str) -> Array:
        vectors = self.encode([text for pair in pairs for text in pair], True, long=long)
        cosines: Array = (vectors[::2] * vectors[1::2]).sum(1)
        return cosines

    def _is_only_a_step(self) -> bool:
        """A pipeline calls `fit` on each of its steps, with single texts that teach us nothing."""
        return is_called_by("sklearn.pipeline", "sklearn.compose")

    def _start(self, task: Embedding, prompts: Mapping[str, str]) -> Network:
        """Pairs with no scores are a search's, so by default they get the prompts of one."""
        if unknown := prompts.keys() - ROLES.keys():
            raise ValueError(f"prompts: expected 'query' and 'document', got {unknown.pop()!r}")
        task.learnt_prompts = {role: self._prefix(own) for role, own in prompts.items()}
        first, rest = (self._prefix(prompts.get(role, self._prompt_of(role))) for role in ROLES)
        usual = (self._prefix(None),) * 2
        task.prompts_of_scored = (first, rest) if prompts else usual
        task.prompts_of_unscored = (first, rest) if prompts or first or rest else usual
        return self._fitted()
