"""The routes that are our own."""

from typing import Optional, TypedDict, Union, cast

from msgspec import Struct

from ..._text.formats.blocks import entity_records
from .._core.call import Call, Inputs, listed
from .dialect import Dialect, Texts


class Error(Struct):
    error: str


def error(status: int, message: str) -> Error:
    return Error(message)


dialect = Dialect("sequenceprocessing", error)


class ExtractRequest(Struct, forbid_unknown_fields=True):
    inputs: Texts
    model: Optional[str] = None
    lines: bool = False


class Entity(TypedDict):
    label: Union[str, int]
    start: int
    end: int
    text: str
    confidence: float


class Document(Struct):
    text: str
    entities: list[Entity]


@dialect.route("POST", "/extract")
async def extract(call: Call, body: ExtractRequest) -> Union[Document, list[Document]]:
    """The entities of a text, or of each of several, as the `extract` command writes them."""
    served = call.service.choose(body.model, ["tagger"])
    texts = listed(body.inputs)
    found = await call.extract(served, Inputs(texts, "inputs"), body.lines)
    records = cast("list[list[Entity]]", map(entity_records, found))
    documents = list(map(Document, texts, records))
    return documents[0] if isinstance(body.inputs, str) else documents
