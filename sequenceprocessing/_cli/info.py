"""`sequenceprocessing info`."""

from __future__ import annotations

import argparse

import sequenceprocessing as sp

from .._files import container
from .._models import Labeller
from .common import report


def run(arguments: argparse.Namespace) -> None:
    """Describe this installation, and a model if one is given."""
    facts = {
        "version": sp.__version__,
        "instruction_set": sp.instruction_set(),
        "threads": sp.get_num_threads(),
        "format_version": container.VERSION,
    }
    if arguments.model:
        model = Labeller.load(arguments.model)
        weights = sum(array.size for array in model.state_dict().values())
        facts.update(
            kind=model._kind, **model.get_params(), weights=weights, classes=model.classes_
        )
    report(facts, arguments.json)
