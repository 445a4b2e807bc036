"""A label for each word."""

from __future__ import annotations

from typing import Any, TypeVar

from ..._bridge.arguments import as_flag, as_instance
from ..._bridge.arrays import Array
from ..._files.container import Path
from ..._text.schemes import Scheme, Span
from ..._text.sentences import Sentence
from ..data.checking import as_column
from ..data.sentences import as_sentences
from ..tasks.tagging import Tagging
from .labeller import Labeller

Self = TypeVar("Self", bound="Tagger")


class Tagger(Labeller[Tagging]):
    """Labels each word of a sentence. Threads may share one, and it can be pickled.

    tagger = Tagger().fit(read_corpus("train.conllu"))
    tagger.predict([["show", "me", "flights"]])
    tagger.extract("We left Oslo.")
    """

    _task_type = Tagging

    @classmethod
    def from_pretrained(
        cls: type[Self],
        name: Path,
        *,
        revision: str | None = None,
        precision: str = "float32",
        outside: str | None = None,
        max_length: int | None = None,
    ) -> Self:
        """A finished tagger, from the Hugging Face hub or a folder, which answers as it does there.

        `outside` is its label for words in no span, if that is not "O".
        """
        return cls._finished(
            name, revision=revision, precision=precision, outside=outside, max_length=max_length
        )

    @property
    def scheme_(self) -> Scheme | None:
        """How the labels mark spans: a `name` such as "BIO", and the `outside` label. Or None."""
        return self._task().scheme

    @property
    def has_spans(self) -> bool:
        """Whether the labels mark spans of words, as B-LOC and I-LOC do."""
        return self.scheme_ is not None

    def predict(self, sentences: Any) -> list[list[Any]]:
        """A list of labels for each list of words. Those that we trained are well formed."""
        network = self._network or self._fitted()
        task: Any = network.task
        checked = as_sentences(sentences)
        if len(checked) == 1 and not task.reads_text:  # a server's call, where all Python shows
            return [task.by_number[network.run_one(checked[0], "labels")[0]].tolist()]
        return [own for examples in network.chunks(checked) for own in network.answers(examples)]

    def predict_proba(self, sentences: Any) -> list[Array]:
        """For each sentence, a (words, classes) array of probabilities."""
        return [own.rows for own in self._task().guesses(self._fitted(), as_sentences(sentences))]

    def predict_with_confidence(self, sentences: Any) -> list[list[tuple[Any, float]]]:
        """What `predict` gives, with the probability of each label."""
        guesses = self._task().guesses(self._fitted(), as_sentences(sentences))
        return [list(zip(own.labels, own.confidences)) for own in guesses]

    def predict_spans(self, sentences: Any) -> list[list[Span]]:
        """For each sentence, its spans as (label, start, end)."""
        scheme = self.scheme_
        if scheme is None:
            raise ValueError("spans need BIO-like labels, such as B-LOC, or outside=; use predict")
        return [scheme.spans(labels) for labels in self.predict(sentences)]

    def extract(self, texts: Any, *, lines: bool = False) -> Any:
        """The entities of a document; or, given several documents, a list for each.

        `text[entity.start : entity.end]` is an entity, and its confidence is that of its least sure
        word. If the labels mark no spans, as parts of speech do not, each word is an entity.
        With `lines`, a line end always ends a sentence.
        """
        is_one = isinstance(texts, str)
        documents = [texts] if is_one else as_column(texts, "texts", "a text, or a list of texts")
        documents = [
            own.text if isinstance(own, Sentence) and own.text is not None else own
            for own in documents
        ]
        for number, document in enumerate(documents, 1):
            as_instance(document, f"text {number}", str)
        found = self._task().extract(self._fitted(), documents, as_flag(lines, "lines"))
        return found[0] if is_one else found
