"""text-embeddings-inference. It serves one model, so each body's `model` is our addition."""

from typing import Annotated, Any, Literal, Optional, Union

from msgspec import UNSET, Meta, Struct, UnsetType

from ..._text.sentences import Pair
from ..._version import __version__
from .._core.call import Call, Inputs, best_first, listed
from .._core.refusals import Invalid
from .._core.service import KINDS, Served
from .dialect import Count, Dialect, Share, Texts

_TYPES = {429: "Overloaded", 500: "Backend", 503: "Unhealthy"}

OneOrTwo = Annotated[list[str], Meta(min_length=1, max_length=2)]


class TeiError(Struct):
    error: str
    error_type: str


def error(status: int, message: str) -> TeiError:
    return TeiError(message, _TYPES.get(status, "Validation"))


dialect = Dialect("text-embeddings-inference", error)


class Truncation(Struct, kw_only=True):
    truncate: Optional[bool] = None
    truncation_direction: Optional[Literal["left", "right", "Left", "Right"]] = None

    def long(self, served: Served) -> Optional[str]:
        """What to do with a long text, if the request says."""
        side, asked = served.facts.cut_side, self.truncation_direction
        if side and asked and asked.lower() != side and self.truncate is not False:
            raise Invalid(f"truncation_direction: {served.name} cuts texts on the {side} only")
        return None if self.truncate is None else "cut" if self.truncate else "error"


class EmbedRequest(Truncation):
    inputs: Texts
    model: Optional[str] = None
    normalize: bool = True
    prompt_name: Optional[str] = None
    dimensions: Optional[int] = None


@dialect.route("POST", "/embed")
async def embed(call: Call, body: EmbedRequest) -> list[list[float]]:
    """A vector for each text, by default of length 1."""
    served = call.service.choose(body.model, ["embedder"])
    texts = Inputs(listed(body.inputs), "inputs", body.long(served))
    return list(await call.embed(served, texts, body.normalize, body.prompt_name, body.dimensions))


class RankRequest(Truncation):
    query: str
    texts: list[str]
    model: Optional[str] = None
    raw_scores: bool = False
    return_text: bool = False


class Rank(Struct):
    index: int
    score: float
    text: Union[str, UnsetType] = UNSET


@dialect.route("POST", "/rerank")
async def rerank(call: Call, body: RankRequest) -> list[Rank]:
    """Texts by how well they answer a query, best first."""
    served = call.service.choose(body.model, ["reranker"])
    ranking = await call.rank(served, body.query, Inputs(body.texts, "texts", body.long(served)))
    return [
        Rank(i, logit if body.raw_scores else score, body.texts[i] if body.return_text else UNSET)
        for i, logit, score in ranking
    ]


class PredictRequest(Truncation):
    """`inputs` is a text; a list of two, which is one pair; or a list of lists of one or two."""

    inputs: Union[str, list[Union[str, OneOrTwo]]]
    model: Optional[str] = None
    raw_scores: bool = False
    top_k: Optional[Count] = None
    reject: Optional[Share] = None


class Prediction(Struct):
    label: str
    score: float


def _items(inputs: Any) -> tuple[list[Any], bool]:
    """The texts and pairs, and whether they came as a batch."""
    is_batch = isinstance(inputs, list) and all(isinstance(own, list) for own in inputs)
    rows = inputs if is_batch else [listed(inputs)]
    if not is_batch and (len(rows[0]) > 2 or list in map(type, rows[0])):
        raise Invalid('inputs: expected a text, a pair, or a batch such as [["a"], ["b"], ["c"]]')
    return [row[0] if len(row) == 1 else Pair(*row) for row in rows], is_batch


@dialect.route("POST", "/predict")
async def predict(call: Call, body: PredictRequest) -> list[Union[Prediction, list[Prediction]]]:
    """The labels of a text or a pair, best first; or for a batch, a list of them for each."""
    served = call.service.choose(body.model, ["classifier", "regressor"], ["reranker"])
    items, is_batch = _items(body.inputs)
    inputs = Inputs(items, "inputs", body.long(served))
    rows, rejected = await call.judge(served, inputs, body.raw_scores, body.reject)
    best = best_first(served.facts.labels, rows, body.top_k, rejected)
    answers = [[Prediction(*own) for own in row] for row in best]
    return list(answers if is_batch else answers[0])


class Sentences(Struct):
    source_sentence: str
    sentences: list[str]

    def inputs(self, long: Optional[str]) -> tuple[Inputs, Inputs]:
        source = Inputs([self.source_sentence], "inputs.source_sentence", long)
        return source, Inputs(self.sentences, "inputs.sentences", long)


class SimilarityParameters(Truncation):
    prompt_name: Optional[str] = None


class SimilarityRequest(Struct):
    inputs: Sentences
    parameters: Optional[SimilarityParameters] = None
    model: Optional[str] = None


@dialect.route("POST", "/similarity")
async def similarity(call: Call, body: SimilarityRequest) -> list[float]:
    """The cosine of one text with each of the others."""
    served = call.service.choose(body.model, ["embedder"])
    options = body.parameters or SimilarityParameters()
    source, others = body.inputs.inputs(options.long(served))
    return list((await call.compare(served, source, others, options.prompt_name)).tolist())


class TokenizeRequest(Struct):
    inputs: Texts
    model: Optional[str] = None
    add_special_tokens: bool = True
    prompt_name: Optional[str] = None


class Token(Struct):
    id: int
    text: str
    special: bool
    start: Optional[int]
    stop: Optional[int]


def _tokens(encoding: Any) -> list[Token]:
    columns = encoding.ids, encoding.tokens, encoding.special_tokens_mask, encoding.offsets
    return [
        Token(number, text, True, None, None) if special else Token(number, text, False, *offsets)
        for number, text, special, offsets in zip(*columns)
    ]


@dialect.route("POST", "/tokenize")
async def tokenize(call: Call, body: TokenizeRequest) -> list[list[Token]]:
    """All the tokens of each text, with their offsets in characters."""
    served = call.service.choose(body.model, ["embedder"], KINDS)
    texts = Inputs(listed(body.inputs), "inputs")
    encodings = await call.tokenize(served, texts, body.add_special_tokens, body.prompt_name)
    return list(map(_tokens, encodings))


class Info(Struct):
    model_id: str
    model_dtype: str
    model_type: dict[str, dict[str, Any]]
    max_input_length: Optional[int]
    max_client_batch_size: int
    auto_truncate: bool
    version: str = __version__


@dialect.route("GET", "/info")
async def info(call: Call) -> Info:
    """The first model, and the limits."""
    served, limits = next(iter(call.service.models.values())), call.service.limits
    facts = served.facts
    names = list(map(str, facts.labels))
    labels = {"id2label": dict(enumerate(names)), "label2id": {x: i for i, x in enumerate(names)}}
    kind: dict[str, dict[str, Any]] = {facts.kind: labels}
    if facts.kind == "embedder":
        kind = {"embedding": {"pooling": facts.pooling}}
    cuts = limits.long == "cut"
    return Info(served.name, facts.precision, kind, facts.max_length, limits.max_inputs, cuts)
