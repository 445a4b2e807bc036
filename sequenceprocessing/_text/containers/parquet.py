"""Parquet, as a line of JSON for each row."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from typing import Any

from ..._extras import require
from ..lines import Line
from .contents import Contents, Limit, decoding, seekable

_BATCH = 256  # rows


def contents(stream: Any, limit: Limit) -> Contents:
    library = require("pyarrow.parquet", "tables")
    stream, size = seekable(stream, limit.source)
    with decoding(limit.source, "Parquet"):
        # A thread that reads ahead holds our stream, and aborts if it lets go while Python exits.
        file = library.ParquetFile(stream, pre_buffer=False)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        limit.check(size, sum(group.total_byte_size for group in groups))
        names = _label_names(file.schema_arrow.metadata or {})
    return Contents(_rows(file, size, limit), "jsonl", "Parquet", label_names=names)


def _label_names(metadata: dict[bytes, bytes]) -> dict[str, list[str]]:
    """Those of each `ClassLabel` of `datasets`, whether a row has one or a list of them."""
    features = json.loads(metadata.get(b"huggingface", "{}")).get("info", {}).get("features")
    found = {}
    for column, feature in (features or {}).items():
        inner = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
        if isinstance(inner, dict) and inner.get("_type") == "ClassLabel" and inner.get("names"):
            found[column] = inner["names"]
    return found


def _rows(file: Any, size: int, limit: Limit) -> Iterator[Line]:
    number = unpacked = 0
    with decoding(limit.source, "Parquet"):
        for batch in file.iter_batches(_BATCH, use_threads=False):
            for row in batch.to_pylist():
                text = json.dumps(_plain(row), ensure_ascii=False, default=str)
                number += 1
                unpacked += len(text)
                limit.check(size, unpacked)
                yield Line(limit.source, number, text, unit="row")


def _plain(value: Any) -> Any:
    """JSON has neither bytes nor NaN."""
    if isinstance(value, dict):
        return {key: _plain(own) for key, own in value.items()}
    if isinstance(value, list):
        return list(map(_plain, value))
    if isinstance(value, bytes):  # what is not text is refused, if it is read as one
        return value.decode("utf-8", "surrogateescape")
    return None if isinstance(value, float) and not math.isfinite(value) else value
