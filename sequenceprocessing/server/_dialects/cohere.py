"""Cohere's reranking, in both versions, and Jina's, which adds `usage`."""

import uuid
from typing import Any, Optional, Union

from msgspec import UNSET, Struct, UnsetType

from .._core.call import Call, Inputs
from .._core.refusals import Invalid
from .dialect import Count, Dialect

Document = Union[str, dict[str, Any]]


class CohereError(Struct):
    message: str
    detail: str  # where Jina's clients look


def error(status: int, message: str) -> CohereError:
    return CohereError(message, message)


dialect = Dialect("Cohere", error)


class RerankRequest(Struct):
    query: str
    documents: list[Document]
    model: Optional[str] = None
    top_n: Optional[Count] = None
    return_documents: Optional[bool] = None
    rank_fields: Optional[list[str]] = None
    max_tokens_per_doc: Optional[Count] = None
    max_chunks_per_doc: Optional[Count] = None


class Result(Struct):
    index: int
    relevance_score: float
    document: Union[dict[str, Any], UnsetType] = UNSET


class Reranking(Struct):
    id: str
    model: str
    results: list[Result]
    usage: dict[str, int]
    meta: dict[str, list[str]]
    truncated: Union[list[int], UnsetType] = UNSET


def _text_of(document: Document, field: str, place: int) -> str:
    text = document if isinstance(document, str) else document.get(field)
    if not isinstance(text, str):
        raise Invalid(f"documents[{place}]: expected a text, or an object with one as {field!r}")
    return text


def _inputs(body: RerankRequest) -> Inputs:
    field, *others = body.rank_fields or ["text"]
    if others:
        raise Invalid("rank_fields: expected one field; join several into one text as suits them")
    texts = [_text_of(own, field, place) for place, own in enumerate(body.documents)]
    chunks = body.max_chunks_per_doc
    return Inputs(
        texts, "documents", None if chunks is None else "windows" if chunks > 1 else "cut"
    )


@dialect.route("POST", "/v1/rerank", "/v2/rerank")
async def rerank(call: Call, body: RerankRequest) -> Reranking:
    """Documents by how well they answer a query, best first, with scores from 0 to 1."""

    def shown(document: Document) -> Union[dict[str, Any], UnsetType]:
        if not body.return_documents:
            return UNSET
        return {"text": document} if isinstance(document, str) else document

    served = call.service.choose(body.model, ["reranker"])
    ranking = await call.rank(served, body.query, _inputs(body), body.max_tokens_per_doc)
    results = [Result(i, score, shown(body.documents[i])) for i, _, score in ranking[: body.top_n]]
    meta = {"warnings": [f"{len(call.cut)} of the documents were cut"]} if call.cut else {}
    usage = {"total_tokens": call.tokens}
    return Reranking(str(uuid.uuid4()), served.name, results, usage, meta, call.cut or UNSET)
