"""Checkpoints of any graph and its optimizer."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._bridge.arguments import as_instance, as_integer
from .._optimizers.optimizers import Optimizer, deferred_state
from .._runtime.graph import Graph
from .._runtime.program import weights_of
from .._runtime.weights import Deferred
from . import container
from .tensors import Tensors


def _check(graph: Graph, optimizer: Optimizer | None) -> None:
    as_instance(graph, "graph", Graph)
    if optimizer is not None and as_instance(optimizer, "optimizer", Optimizer).graph is not graph:
        raise ValueError("optimizer: it belongs to another graph")


def contents(
    graph: Graph, optimizer: Optimizer | None
) -> tuple[dict[str, Any], dict[str, Deferred]]:
    """A checkpoint's fields and tensors. Write them before the next step."""
    weights = weights_of(graph)
    tensors = {f"parameter/{name}": tensor for name, tensor in weights.deferred().items()}
    state = None if optimizer is None else deferred_state(optimizer)
    for name, own in state["state"].items() if state else ():
        for moment in own.keys() - {"step"}:
            tensors[f"{moment}/{name}"] = own.pop(moment)
    fields = {"dropout": graph.dropout_state, "frozen": sorted(weights.frozen), "optimizer": state}
    return fields, tensors


def restore(
    graph: Graph, optimizer: Optimizer | None, fields: Mapping[str, Any], tensors: Tensors
) -> None:
    """Sets what `contents` gave. It checks everything before it changes anything."""
    weights = weights_of(graph)
    parameters = {}
    state = fields["optimizer"]
    for key, tensor in tensors.items():
        kind, name = key.split("/", 1)
        if kind == "parameter":
            parameters[name] = tensor
        else:
            state["state"][name][kind] = tensor
    if optimizer is not None and state is None:
        raise ValueError("it was saved without an optimizer")
    values = weights.checked(parameters, "state", strict=True, complete=True)
    frozen = weights.names(fields["frozen"])
    seed, step = (as_integer(number, "dropout", 0, 2**64 - 1) for number in fields["dropout"])
    with weights.held():
        if optimizer is not None:  # the last thing that can be refused
            optimizer.load_state_dict(state)
        weights.load(values)
        weights.frozen = frozen
        graph.dropout_state = seed, step


def save_checkpoint(path: container.Path, graph: Graph, optimizer: Optimizer | None = None) -> None:
    """Writes all that training needs to go on bit for bit, dropout too, but not the topology."""
    _check(graph, optimizer)
    with weights_of(graph).held():
        container.write(path, "checkpoint", *contents(graph, optimizer))


def load_checkpoint(path: container.Path, graph: Graph, optimizer: Optimizer | None = None) -> None:
    """Restores a checkpoint, all or none of it, into a graph with the same parameters."""
    _check(graph, optimizer)
    with container.read(path, "checkpoint") as (_, fields, tensors):
        restore(graph, optimizer, fields, tensors)
