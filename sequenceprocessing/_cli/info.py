"""`sequenceprocessing info`."""

from __future__ import annotations

import argparse
from typing import Any

import sequenceprocessing as sp

from .._bridge.program import precision_kernel
from .._files import container
from .._models import Labeller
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
        if isinstance(model, Labeller):
            facts.update(model.get_params(), column=model.column_, classes=list(model.classes_))
        facts.update(
            {key: getattr(model, key) for key in ("width", "max_length") if hasattr(model, key)}
        )
    report(facts, arguments.json)
