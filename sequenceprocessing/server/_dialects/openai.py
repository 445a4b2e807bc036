"""OpenAI's embeddings."""

import base64
import re
from typing import Any, Literal, Optional, Union

from msgspec import UNSET, Struct, UnsetType

from .._core.call import Call, Inputs, listed
from .._core.refusals import Invalid, Unknown
from .._core.service import Served
from .dialect import Dialect

_TYPES = {401: "authentication_error", 429: "rate_limit_error", 500: "server_error"}
_CODES = {401: "invalid_api_key", 404: "model_not_found", 429: "rate_limit_exceeded"}
_FIELD = re.compile(r"(input|model|dimensions|encoding_format)\b")


class Problem(Struct):
    message: str
    type: str
    param: Optional[str]
    code: Optional[str]


class OpenAIError(Struct):
    error: Problem


def error(status: int, message: str) -> OpenAIError:
    field = _FIELD.match(message)
    kind = _TYPES.get(status, "invalid_request_error")
    return OpenAIError(Problem(message, kind, field[0] if field else None, _CODES.get(status)))


dialect = Dialect("OpenAI", error)


class EmbeddingsRequest(Struct):
    input: Union[str, list[Union[str, int, list[int]]]]  # ids are read only to be refused by name
    model: Optional[str] = None
    encoding_format: Optional[Literal["float", "base64"]] = None
    dimensions: Optional[int] = None


class Embedding(Struct):
    index: int
    embedding: Union[list[float], str]
    object: str = "embedding"


class Usage(Struct):
    prompt_tokens: int
    total_tokens: int


class Embeddings(Struct):
    data: list[Embedding]
    model: str
    usage: Usage
    truncated: Union[list[int], UnsetType] = UNSET
    object: str = "list"


def _in_base64(vector: Any) -> str:
    return base64.b64encode(vector.astype("<f4", copy=False).tobytes()).decode()


@dialect.route("POST", "/v1/embeddings")
async def embeddings(call: Call, body: EmbeddingsRequest) -> Embeddings:
    """A vector for each text."""
    texts = listed(body.input)
    if not set(map(type, texts)) <= {str}:
        raise Invalid(
            "input: expected texts, got token ids, which may be another tokenizer's; "
            "give LangChain's OpenAIEmbeddings check_embedding_ctx_length=False"
        )
    served = call.service.choose(body.model, ["embedder"])
    vectors = await call.embed(served, Inputs(texts, "input"), dimensions=body.dimensions)
    rows = map(_in_base64, vectors) if body.encoding_format == "base64" else vectors
    data = [Embedding(index, row) for index, row in enumerate(rows)]
    return Embeddings(data, served.name, Usage(call.tokens, call.tokens), call.cut or UNSET)


class Model(Struct):
    """The fields from `kind` on are our own."""

    id: str
    created: int
    kind: str
    precision: str
    reads: str
    max_length: Optional[int]
    object: str = "model"
    owned_by: str = "sequenceprocessing"


class Models(Struct):
    data: list[Model]
    object: str = "list"


def _described(served: Served, created: int) -> Model:
    facts = served.facts
    return Model(served.name, created, facts.kind, facts.precision, facts.reads, facts.max_length)


@dialect.route("GET", "/v1/models")
async def models(call: Call) -> Models:
    """The models of this server."""
    return Models([_described(own, call.service.started) for own in call.service.models.values()])


@dialect.route("GET", "/v1/models/{name:path}")
async def model(call: Call, name: str) -> Model:
    """One of them."""
    if name not in call.service.models:
        raise Unknown(f"model: this server has none called {name!r:.80}")
    return _described(call.service.models[name], call.service.started)
