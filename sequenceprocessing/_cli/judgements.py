"""What `evaluate` scores a search by: documents, and queries that name the right ones."""

from __future__ import annotations

import argparse
import re
from typing import Any, NamedTuple

from .inputs import Document, documents, opened

ID_NAMES = ("id", "_id", "doc_id", "docid")
RELEVANT = "relevant"


class Judgements(NamedTuple):
    queries: list[str]
    documents: dict[str, str]
    relevant: list[Any]


def read_judgements(arguments: argparse.Namespace) -> Judgements:
    """Ids are matched as text. A document with none is known by its place, from 0."""
    texts: dict[str, str] = {}
    for place, document in enumerate(_read(arguments.documents, arguments)):
        fields = _fields(document)
        key = str(next((fields[name] for name in ID_NAMES if name in fields), place)).strip()
        if key in texts:
            raise ValueError(f"{arguments.documents}: two documents have the id {key!r}")
        texts[key] = document.text
    queries = _read(arguments.test, arguments)
    relevant = [
        _ids(_fields(query).get(RELEVANT), f"{arguments.test}: query {number}")
        for number, query in enumerate(queries, 1)
    ]
    return Judgements([query.text for query in queries], texts, relevant)


def _read(path: str, arguments: argparse.Namespace) -> list[Document]:
    """A row of empty cells is neither a document nor a query."""
    with opened(path) as (stream, source):
        found = documents(stream, source, arguments, RELEVANT)
        return [own for own in found if own.text or not own.fields() or any(own.fields().values())]


def _fields(document: Document) -> dict[str, Any]:
    return {name.strip().lower(): value for name, value in document.fields().items()}


def _ids(given: Any, place: str) -> Any:
    """From a list, a dict of grades, or a table's cell."""
    if given is None:
        raise ValueError(f"{place}: expected the ids of its documents under {RELEVANT!r}")
    if isinstance(given, dict):
        return given
    listed = given if isinstance(given, list) else re.findall(r"[^\s,;|\[\]\"']+", str(given))
    return list(map(str, listed))
