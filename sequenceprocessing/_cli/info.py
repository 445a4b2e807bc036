"""`sequenceprocessing info`."""

from __future__ import annotations

import argparse
from typing import Any

import sequenceprocessing as sp

from .._bridge.program import precision_kernel
from .._files import container
from .._models import Labeller, Learner
from .inputs import add_model, chosen_model
from .output import add_json, report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser, nargs="?")
    add_json(parser)


def run(arguments: argparse.Namespace) -> None:
    """Describe this installation, and a model if one is given."""
    facts: dict[str, Any] = {
        "version": sp.__version__,
        "instruction_set": sp.instruction_set(),
        "threads": sp.get_num_threads(),
        "format_version": container.VERSION,
        **{f"{name}_kernel": precision_kernel(name) for name in ("bfloat16", "float16", "int8")},
    }
    if arguments.model:
        model = chosen_model(arguments)
        facts["kind"] = model.kind
        facts["weights"] = sum(array.size for array in model.state_dict().values())
        if isinstance(model, Learner):
            facts.update(model.get_params(), column=model.column_, pairs=model.reads_pairs_)
        if isinstance(model, Labeller):
            facts["classes"] = list(model.classes_)
        for name in ("width", "max_length", "max_length_"):
            if hasattr(model, name):
                facts[name.rstrip("_")] = getattr(model, name)
    report(facts, arguments.json)
