"""Hugging Face's tasks. A request names none: it follows from the model and from the body."""

from typing import Any, Literal, Optional, Union

from msgspec import Struct, field

from ..._text.sentences import Pair
from .._core.call import Call, Inputs, best_first, sigmoid, softmax
from .._core.refusals import Invalid
from .._core.service import KINDS, Served
from .dialect import Count, Dialect, Share, Texts
from .native import error
from .tei import Prediction, Sentences, Truncation

dialect = Dialect("Hugging Face", error)


class TextPair(Struct):
    text: str
    text_pair: Optional[str] = None


class Compound(Struct):
    """A pair to classify, or sentences to compare."""

    text: Optional[str] = None
    text_pair: Optional[str] = None
    source_sentence: Optional[str] = None
    sentences: Optional[list[str]] = None


class Parameters(Struct, forbid_unknown_fields=True):
    """One that we do not know might have changed the answer, so it is refused."""

    truncation: Optional[bool] = None
    top_k: Optional[Count] = None
    function_to_apply: Optional[Literal["sigmoid", "softmax", "none"]] = None
    aggregation_strategy: Optional[Literal["simple", "first"]] = None
    ignore_labels: Optional[list[str]] = None
    candidate_labels: Optional[Texts] = None
    hypothesis_template: Optional[str] = None
    multi_label: Optional[bool] = None
    reject: Optional[Share] = None


class TaskRequest(Truncation):
    inputs: Union[str, Compound, list[Union[str, TextPair]]]
    parameters: Parameters = field(default_factory=Parameters)
    normalize: Optional[bool] = None
    prompt_name: Optional[str] = None
    dimensions: Optional[int] = None
    encoding_format: Optional[Literal["float"]] = None

    def __post_init__(self) -> None:
        if self.truncate is None:
            self.truncate = self.parameters.truncation

    def items(self, served: Served) -> Inputs:
        rows = self.inputs if isinstance(self.inputs, list) else [self.inputs]
        return Inputs(list(map(_item, rows)), "inputs", self.long(served))

    def texts(self, served: Served) -> Inputs:
        inputs = self.items(served)
        if Pair in map(type, inputs.items):
            raise Invalid(f"inputs: {served.name} reads single texts, got a pair")
        return inputs

    def shaped(self, answers: Any) -> Any:
        """One text gets its answer alone."""
        return list(answers) if isinstance(self.inputs, list) else answers[0]


def _item(row: Union[str, TextPair, Compound]) -> Union[str, Pair]:
    if isinstance(row, str):
        return row
    if row.text is None:
        raise Invalid("inputs: expected a text, a list of them, or an object with `text`")
    return row.text if row.text_pair is None else Pair(row.text, row.text_pair)


async def _features(call: Call, served: Served, body: TaskRequest) -> Any:
    given = body.inputs
    if isinstance(given, Compound) and given.source_sentence is not None:
        source, others = Sentences(given.source_sentence, given.sentences or []).inputs(
            body.long(served)
        )
        return await call.compare(served, source, others, body.prompt_name)
    options = body.normalize, body.prompt_name, body.dimensions
    return body.shaped(await call.embed(served, body.texts(served), *options))


async def _labels(call: Call, served: Served, body: TaskRequest) -> list[list[Prediction]]:
    """Even one text's labels come in a nested list."""
    function = body.parameters.function_to_apply
    own = "sigmoid" if served.facts.multi_label else "softmax"
    is_usual = function is None or (served.facts.kind == "classifier" and function == own)
    reject = body.parameters.reject
    rows, rejected = await call.judge(served, body.items(served), not is_usual, reject)
    if not is_usual and function != "none":
        rows = sigmoid(rows) if function == "sigmoid" else softmax(rows)
    best = best_first(served.facts.labels, rows, body.parameters.top_k, rejected)
    return [[Prediction(*label) for label in row] for row in best]


async def _zero_shot(call: Call, served: Served, body: TaskRequest) -> Any:
    """As in transformers, one string has its labels between commas, and a lone label is alone."""
    given = body.parameters
    labels = given.candidate_labels
    if isinstance(labels, str):
        labels = list(filter(None, map(str.strip, labels.split(","))))
    if not labels:
        raise Invalid("parameters.candidate_labels: expected at least one label")
    if given.reject is not None:
        raise Invalid("parameters.reject: labels alone give no threshold; serve a trained model")
    options = given.hypothesis_template, bool(given.multi_label) or len(labels) == 1
    rows = await call.zero_shot(served, body.texts(served), labels, *options)
    best = best_first(labels, rows, given.top_k)
    return body.shaped([[Prediction(*label) for label in row] for row in best])


class Group(Struct):
    entity_group: str
    score: float
    word: str
    start: int
    end: int


async def _entities(call: Call, served: Served, body: TaskRequest) -> Any:
    ignored = set(body.parameters.ignore_labels or ())
    groups = [
        [Group(str(e.label), e.confidence, e.text, e.start, e.end) for e in entities]
        for entities in await call.extract(served, body.texts(served))
    ]
    return body.shaped([[g for g in own if g.entity_group not in ignored] for own in groups])


_ZERO_SHOT = "zero-shot-classification"
_USUAL = {"embedder": _features, "tagger": _entities}
_KINDS_OF_TASK = {
    "feature-extraction": ["embedder"],
    "sentence-similarity": ["embedder"],
    "text-classification": ["classifier", "regressor", "reranker"],
    "token-classification": ["tagger"],
    _ZERO_SHOT: ["embedder", "classifier"],
}


@dialect.route("POST", "/models/{name:path}/pipeline/{task}", "/models/{name:path}", "/")
async def run_task(
    call: Call, body: TaskRequest, name: Optional[str] = None, task: Optional[str] = None
) -> list[Any]:
    """An embedder's vectors or similarities, a tagger's entities, or any other model's labels."""
    if task is not None and task not in _KINDS_OF_TASK:
        raise Invalid(f"task: expected one of {', '.join(_KINDS_OF_TASK)}, got {task!r:.60}")
    if body.parameters.candidate_labels is not None:
        task = _ZERO_SHOT
    served = call.service.choose(name, KINDS if task is None else _KINDS_OF_TASK[task])
    handler = _zero_shot if task == _ZERO_SHOT else _USUAL.get(served.facts.kind, _labels)
    answer: list[Any] = await handler(call, served, body)
    return answer
