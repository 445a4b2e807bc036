"""`sequenceprocessing rerank`."""

from __future__ import annotations

import argparse
from functools import partial

from .extract import with_fields
from .inputs import PIPE, add_layout, add_model, chosen_model, documents, opened
from .long import LongTexts, add_long
from .output import add_json, answer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument("query", metavar="QUERY")
    parser.add_argument(
        "file",
        metavar="FILE",
        nargs="?",
        default=PIPE,
        help="a passage a line; by default, standard input",
    )
    parser.add_argument("--top-k", type=int, help="write only so many")
    add_long(parser)
    add_json(parser)
    add_layout(parser, words=False, labels=False)


def run(arguments: argparse.Namespace) -> None:
    """Sort passages by how well they answer a query, and write a line of JSON for each."""
    reranker = chosen_model(arguments, "reranker")
    rank = partial(reranker.rank, arguments.query, top_k=arguments.top_k)
    with opened(arguments.file) as (stream, source), LongTexts(arguments.long, source) as long:
        passages = list(documents(stream, source, arguments))
        ranking = long.answer(rank, [passage.text for passage in passages])
    answer(with_fields(passages[i], {"index": i, "score": round(own, 4)}) for i, own in ranking)
