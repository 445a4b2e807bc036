"""What a request may ask of the models, in no dialect's words."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..._bridge.arrays import Array
from ..._models.api import serving
from ..._models.api.serving import Inquiry, Item
from ..._text.sentences import Pair
from ..._text.splitting import Entity
from .engine import Job
from .refusals import Abandoned, Invalid, Refusal, TooLarge
from .service import Served, Service

T = TypeVar("T")

# A queue is joined before any tokenizing, so it counts tokens by these.
CHARACTERS_IN_TOKEN = 4
TOKENS_OF_ITEM = 8
MOST_TOKENIZED = 200_000  # characters, each of which may become a record of the answer
# A request's own labels are read in one turn of the engine, for which all others wait.
MOST_LABELS = 256
MOST_OF_LABELS = 20_000  # characters


class Inputs(NamedTuple):
    """A request's texts or pairs, the field that held them, and what to do with a long one."""

    items: Sequence[Any]
    name: str
    long: str | None = None  # by default, as the server was told


class Ranked(NamedTuple):
    place: int
    logit: float
    probability: float


def listed(texts: str | list[Any]) -> list[Any]:
    return [texts] if isinstance(texts, str) else texts


def sigmoid(logits: Array) -> Array:
    """In float64, where large logits stay apart."""
    probabilities: Array = np.exp(-np.logaddexp(0, -logits.astype(np.float64)))
    return probabilities


def softmax(logits: Array) -> Array:
    probabilities: Array = np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))
    return probabilities


class Call:
    """One request's dealings with a service. It keeps count of what the models read and cut."""

    __slots__ = ("_is_abandoned", "_job", "cut", "service", "tokens")

    def __init__(self, service: Service) -> None:
        self.service = service
        self.tokens = 0
        self.cut: list[int] = []  # the places of inputs
        self._job: Job | None = None
        self._is_abandoned = False

    def abandon(self) -> None:
        """Drops whatever work is left."""
        self._is_abandoned = True
        if self._job is not None and not self._job.future.done():
            self._job.future.set_result(Abandoned())

    async def _ask(self, served: Served, inquiry: Inquiry[T]) -> T:
        if self._is_abandoned:
            raise Abandoned
        size = sum(map(serving.characters, inquiry.items)) // CHARACTERS_IN_TOKEN
        share = served.reserve(inquiry.readings * (size + TOKENS_OF_ITEM * len(inquiry.items)))
        try:
            self._job = Job(inquiry, served.observe_batch)
            self.service.engine.submit(self._job)
            outcome: T | Refusal = await self._job.future
        finally:
            self._job = None
            served.release(share)
        if isinstance(outcome, Refusal):
            raise type(outcome)(*outcome.args)  # its own traceback would tie the job in a cycle
        if inquiry.cut:
            self.cut = sorted({*self.cut, *inquiry.cut})
            served.note_cut(len(set(inquiry.cut)))
        return outcome

    async def _rows(self, served: Served, inquiry: serving.Rows) -> Array:
        rows = await self._ask(served, inquiry)
        self.tokens += inquiry.tokens
        return rows

    def _checked(self, inputs: Inputs) -> tuple[Sequence[Any], str, str]:
        items, name, long = inputs
        limits = self.service.limits
        if not items:
            raise Invalid(f"{name}: expected at least one input, got none")
        if len(items) > limits.max_inputs:
            raise TooLarge(
                f"{name}: {len(items):,} inputs are past the limit of {limits.max_inputs:,}"
            )
        return items, name, long or limits.long

    async def embed(
        self,
        served: Served,
        texts: Inputs,
        normalize: bool | None = None,
        prompt: str | None = None,
        dimensions: int | None = None,
    ) -> Array:
        _check_prompt(served, prompt)
        width = served.facts.width or 0
        if dimensions is not None and not 1 <= dimensions <= width:
            raise Invalid(f"dimensions: expected from 1 to {width}, got {dimensions}")
        options = normalize, prompt, dimensions
        return await self._rows(
            served, serving.Vectors(served.model, *self._checked(texts), *options)
        )

    async def compare(
        self, served: Served, source: Inputs, others: Inputs, prompt: str | None = None
    ) -> Array:
        """The cosine of one text with each of the others. In `cut`, that one's place is -1."""
        self._checked(others)
        (first,) = await self.embed(served, source, True, prompt)
        self.cut = [-1] * len(self.cut)
        cosines: Array = first @ (await self.embed(served, others, True, prompt)).T
        return cosines

    async def rank(
        self, served: Served, query: str, passages: Inputs, passage_tokens: int | None = None
    ) -> list[Ranked]:
        """Best first, and in their own order where they tie."""
        if len(labels := served.facts.labels) > 1:
            raise Invalid(f"model: {served.name} gives {len(labels)} scores a pair, not one")
        texts, name, long = self._checked(passages)
        pairs = [Pair(query, text) for text in texts]
        inquiry = serving.Logits(served.model, pairs, name, long, passage_tokens)
        logits = (await self._rows(served, inquiry))[:, 0]
        order = np.argsort(-logits, kind="stable")
        columns = order, logits[order], sigmoid(logits[order])
        return list(map(Ranked, *(column.tolist() for column in columns)))

    async def predict(self, served: Served, inputs: Inputs, raw: bool = False) -> Array:
        """A row for each item, by `facts.labels`: probabilities, or a regressor's numbers."""
        items: Sequence[Item]
        items, name, long = self._checked(inputs)
        if served.facts.kind == "reranker":
            logits = await self._rows(served, serving.Logits(served.model, items, name, long))
            return logits if raw else sigmoid(logits) if logits.shape[1] == 1 else softmax(logits)
        output = "scores" if raw or served.facts.kind == "regressor" else "probabilities"
        return await self._rows(
            served, serving.Predictions(served.model, items, name, output, long)
        )

    async def judge(
        self, served: Served, inputs: Inputs, raw: bool, reject: float | None
    ) -> tuple[Array, list[int]]:
        """What `predict` gives, and the places of the items that a classifier rejects."""
        if reject is None:
            return await self.predict(served, inputs, raw), []
        if (kind := served.facts.kind) != "classifier":
            raise Invalid(f"reject: it needs a classifier, and {served.name} is of kind {kind}")
        items, name, long = self._checked(inputs)
        output = "scores" if raw else "probabilities"
        try:
            inquiry = serving.Judgements(served.model, items, name, output, long, reject)
        except ValueError as error:
            raise Invalid(str(error)) from None
        return await self._rows(served, inquiry), inquiry.rejected

    async def zero_shot(
        self,
        served: Served,
        texts: Inputs,
        labels: Sequence[str],
        template: str | None,
        multi_label: bool,
    ) -> Array:
        """For each text, the probability of each of the labels."""
        size = sum(map(len, labels)) + len(labels) * len(template or "")
        if len(labels) > MOST_LABELS or size > MOST_OF_LABELS:
            raise TooLarge(
                f"candidate_labels: past the limit of {MOST_LABELS} labels, "
                f"or of {MOST_OF_LABELS:,} characters with their template"
            )
        options = labels, template, multi_label
        inquiry = serving.ByNames(served.model, *self._checked(texts), *options)
        pairs, most = inquiry.readings * len(texts.items), self.service.limits.max_inputs
        if pairs > most:
            raise TooLarge(
                f"{texts.name}: {pairs:,} pairs of text and label are past the limit of {most:,}"
            )
        return await self._rows(served, inquiry)

    async def extract(
        self, served: Served, texts: Inputs, lines: bool = False
    ) -> list[list[Entity]]:
        items, name, _ = self._checked(texts)
        return await self._ask(served, serving.Entities(served.model, items, name, lines))

    async def tokenize(
        self, served: Served, texts: Inputs, special: bool, prompt: str | None
    ) -> list[Any]:
        """The tokenizer's encoding of each text, after an embedder's prompt."""
        items, name, _ = self._checked(texts)
        _check_prompt(served, prompt)
        if served.facts.max_length is None:
            raise Invalid(f"model: {served.name} was trained from scratch, and has no tokenizer")
        if (size := sum(map(len, items))) > MOST_TOKENIZED:
            raise TooLarge(f"{name}: {size:,} characters are past the limit of {MOST_TOKENIZED:,}")
        prefix = serving.prefix_of(served.model, prompt) if served.facts.prompts else ""
        prompted = [prefix + text for text in items]
        return await self._ask(served, serving.Encodings(served.model, prompted, name, special))


def _check_prompt(served: Served, prompt: str | None) -> None:
    """In Python an unknown name is taken for the prompt's text, which here would hide a slip."""
    if prompt is not None and prompt not in served.facts.prompts:
        raise Invalid(f"prompt_name: expected one of {served.facts.prompts}, got {prompt!r:.60}")


def best_first(
    labels: Sequence[Any], rows: Array, count: int | None, rejected: Sequence[int] = ()
) -> list[list[tuple[str, float]]]:
    """The `count` highest of each row, with their labels as text. A rejected row has none."""
    order = np.argsort(-rows, axis=1, kind="stable")[:, :count]
    scores = np.take_along_axis(rows, order, axis=1).tolist()
    best = [[(str(labels[i]), s) for i, s in zip(*own)] for own in zip(order.tolist(), scores)]
    for place in rejected:
        best[place] = []
    return best
