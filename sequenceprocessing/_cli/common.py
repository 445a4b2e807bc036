"""What the commands share."""

from __future__ import annotations

import argparse
import json
from typing import Any

import sequenceprocessing as sp

PROGRAM = "sequenceprocessing"


def read(path: str, arguments: argparse.Namespace) -> sp.Corpus:
    source = "/dev/stdin" if path == "-" else path
    return sp.read_corpus(
        source, arguments.format, column=arguments.column, word_column=arguments.word_column
    )


def report(facts: dict[str, Any], as_json: bool) -> None:
    lines = (
        f"{name.replace('_', ' ')}: {value}" for name, value in facts.items() if value is not None
    )
    print(json.dumps(facts, ensure_ascii=False) if as_json else "\n".join(lines))
