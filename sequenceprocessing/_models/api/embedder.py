"""A vector for each text."""

from __future__ import annotations

from functools import partial
from typing import Any, Callable, cast

import numpy as np

from ..._bridge.arguments import as_flag, as_instance
from ..._bridge.arrays import Array, as_array
from ..._feedback import warn
from ..._files.container import Path
from ..data.checking import as_rows, each_text
from ..pretrained.backbone import Pretrained
from ..pretrained.encoder import description_of
from ..pretrained.subwords import Subwords
from ..settings import Settings
from ..tasks.embedding import Embedding
from ..training.history import Epoch
from .checkpoint_model import CheckpointModel


class Embedder(CheckpointModel[Embedding]):
    """Turns texts into vectors. Threads may share one, and it can be pickled.

    embedder = Embedder("sentence-transformers/all-MiniLM-L6-v2")
    embedder.encode(["a quiet room", "a noisy street"])
    """

    _task_type = Embedding

    def __init__(
        self, name: Path, *, revision: str | None = None, precision: str = "float32"
    ) -> None:
        """`name` is a repository on the Hugging Face hub, or a folder."""
        self._open_name(name, revision, precision)

    @property
    def width(self) -> int:
        """The length of a vector."""
        return int(self._fitted().outputs["vector"].shape[1] or 0)

    @property
    def prompts(self) -> dict[str, str]:
        """The checkpoint's prompts, by name."""
        return dict(description_of(self._fitted()).usage.prompts)

    def _prefix(self, prompt: str | None) -> str:
        usage = description_of(self._fitted()).usage
        prompt = usage.default_prompt if prompt is None else as_instance(prompt, "prompt", str)
        return usage.prompts.get(prompt, prompt) if prompt else ""

    def encode(self, texts: Any, normalize: bool | None = None, prompt: str | None = None) -> Array:
        """A float32 (texts, width) array, from any iterable of texts. One string gives (width,).

        `normalize` gives vectors of length 1, and by default the checkpoint decides. `prompt` goes
        before each text: it is the name of one of `prompts`, or else the text to put there.
        """
        network = self._fitted()
        prompted = partial(cast(Subwords, network.featurizer).prompted, self._prefix(prompt))
        output = "vector"
        if normalize is not None:
            output = "unit" if as_flag(normalize, "normalize") else "raw"
        if isinstance(texts, str):
            vector: Array = network.run_one(next(prompted((texts,))), output)[0][0]
            return vector
        return network.gather(prompted(each_text(texts, "texts")), output)

    def similarity(self, a: Any, b: Any) -> Array:
        """The cosine of each of `a` with each of `b`, which are texts or their vectors.

        As with `@`, a side that is one text or one vector has no axis in the result.
        """
        description = description_of(self._fitted())
        meant = description.usage.similarity
        if meant != "cosine" and not (meant.startswith("dot") and description.readout.normalizes):
            warn(f"{self.name} has similarity_fn_name={meant!r}, but this gives cosines")
        cosines: Array = self._directions(a, "a") @ self._directions(b, "b").T
        return cosines

    def _directions(self, values: Any, name: str) -> Array:
        if hasattr(values, "columns"):  # one of its columns could be of texts or of numbers
            raise TypeError(f"{name}: expected texts or their vectors, got a table; call to_numpy")
        if not isinstance(values, (str, np.ndarray)):
            values = list(as_rows(values, name, "texts or their vectors"))
        if isinstance(values, str) or not len(values) or isinstance(values[0], str):
            return self.encode(values, normalize=True)
        vectors = as_array(values, name, np.dtype(np.float32))
        if vectors.ndim > 2 or vectors.shape[-1] != self.width:
            raise ValueError(f"{name}: expected vectors of width {self.width}, got {vectors.shape}")
        lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
        directions: Array = vectors / np.maximum(lengths, np.float32(1e-12))
        return directions

    def fit(
        self,
        pairs: Any,
        *,
        epochs: int | None = None,
        batch_size: int | None = None,
        learning_rate: float | None = None,
        seed: int = 0,
        callback: Callable[[Epoch], object] | None = None,
        checkpoint: Path | None = None,
        progress: bool = True,
        frozen_layers: int | None = None,
        precision: str | None = None,
    ) -> Embedder:
        """Draws each pair's texts together, and away from the second texts of the rest of a batch.

        Any texts after the second are hard negatives. If training is interrupted, the model stays
        as it was. `checkpoint` is a file that is written each epoch, and from which a run resumes.
        `frozen_layers` and `precision` make it faster, as they do for a Classifier.
        """
        from ..training.fit import fit

        earlier = self._fitted()
        settings = Settings(pretrained=self.name, precision=earlier.precision, seed=seed)
        given = settings.replace(
            epochs=epochs,
            batch_size=batch_size,
            learning_rate=learning_rate,
            frozen_layers=frozen_layers,
        )
        task = Embedding(given.checked())
        task.prompt = self._prefix(None)
        network, self.history_ = fit(
            task,
            Pretrained,
            earlier,
            pairs,
            callback=callback,
            checkpoint=checkpoint,
            precision=precision,
            progress=progress,
        )
        self._take(network)
        return self

    def save_pretrained(self, folder: Path) -> None:
        """Writes a folder that sentence-transformers and transformers load."""
        self._export(folder)
