"""`sequenceprocessing evaluate`."""

from __future__ import annotations

import argparse
import json
import sys

from .._models import Labeller
from .common import PROGRAM, read


def run(arguments: argparse.Namespace) -> None:
    """Score a model on a labelled corpus."""
    model, corpus = Labeller.load(arguments.model), read(arguments.test, arguments)
    scores = model.evaluate(corpus)
    if {label for s in corpus for label in s.labels or [s.label or ""]}.isdisjoint(model.classes_):
        print(
            f"{PROGRAM}: warning: the model knows none of these labels; try --column",
            file=sys.stderr,
        )
    print(json.dumps(scores.to_dict(), ensure_ascii=False) if arguments.json else scores)
