"""Checkpoints of any graph and its optimizer."""

from __future__ import annotations

from typing import Any

from .._bridge.arguments import as_instance, as_integer
from .._runtime.graph import Graph
from .._runtime.program import weights_of
from .._training.optimizers import Optimizer
from . import container


def _check(graph: Graph, optimizer: Optimizer | None) -> None:
    as_instance(graph, "graph", Graph)
    if optimizer is not None and as_instance(optimizer, "optimizer", Optimizer).graph is not graph:
        raise ValueError("optimizer: it belongs to another graph")


def save_checkpoint(path: container.Path, graph: Graph, optimizer: Optimizer | None = None) -> None:
    """Writes all that training needs to go on bit for bit, dropout too, but not the topology."""
    _check(graph, optimizer)
    tensors = {f"parameter/{name}": array for name, array in weights_of(graph).deferred().items()}
    fields: dict[str, Any] = {
        "dropout": graph.dropout_state,
        "frozen": sorted(weights_of(graph).frozen),
        "optimizer": None,
    }
    if optimizer is not None:
        state = fields["optimizer"] = optimizer.state_dict()
        for name, own in state["state"].items():
            tensors.update(
                {f"{moment}/{name}": own.pop(moment) for moment in list(own) if moment != "step"}
            )
    container.write(path, "checkpoint", fields, tensors)


def load_checkpoint(path: container.Path, graph: Graph, optimizer: Optimizer | None = None) -> None:
    """Restores a checkpoint, all or none of it, into a graph with the same parameters."""
    _check(graph, optimizer)
    with container.read(path, "checkpoint") as (_, fields, tensors):
        parameters, state = {}, fields["optimizer"]
        for key, array in tensors.items():
            kind, name = key.split("/", 1)
            if kind == "parameter":
                parameters[name] = array
            else:
                state["state"][name][kind] = array
        if optimizer is not None and state is None:
            raise ValueError("it was saved without an optimizer")
        arrays = weights_of(graph).checked(parameters, "state", strict=True, complete=True)
        frozen = weights_of(graph).names(fields["frozen"])
        seed, step = (as_integer(number, "dropout", 0, 2**64 - 1) for number in fields["dropout"])
        if optimizer is not None:  # the last thing that can be refused
            optimizer.load_state_dict(state)
        weights_of(graph).load(arrays)
    weights_of(graph).frozen = frozen
    graph.dropout_state = seed, step
