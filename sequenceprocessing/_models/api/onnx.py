"""Models as ONNX files.

A pretrained model takes what a tokenizer gives for a padded batch, as its peers do. A model trained
from scratch takes its featurizer's own packed arrays.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from ..._bridge.arrays import INT64, Array
from ..._files.onnx import Packing, Value, Writer, translate, where
from ..._files.replacing import Path
from ..._ir.node import Node
from ..._ir.sizes import Size
from ..._runtime.graph import Graph
from ..._runtime.program import Program
from ..network.network import Network
from ..pretrained.encoder import PretrainedEncoder
from ..pretrained.subwords import Subwords

Outputs = dict[str, tuple[Value, Sequence[Size]]]

AXES = ("batch", "sequence")


def write_model(network: Network, path: Path) -> None:
    writer = Writer()
    featurizer = network.featurizer
    if isinstance(featurizer, Subwords):
        outputs = _padded(network, featurizer, writer)
    else:
        outputs = _packed(network, writer)
    classes = network.task.fields().get("classes")
    metadata = {} if classes is None else {"classes": json.dumps(classes)}
    writer.save(path, outputs, metadata)


def _packed(network: Network, writer: Writer) -> Outputs:
    names: list[str] = [name for name in ("probabilities", "labels") if name in network.outputs]
    names = names or ["scores"]
    program = network.graph.compile([network.outputs[name] for name in names])
    return {name: (y, node.shape) for name, (y, node) in zip(names, translate(program, writer))}


def _padded(network: Network, featurizer: Subwords, writer: Writer) -> Outputs:
    """The tokens are packed on the way in, so that padding costs nothing outside attention."""
    description = featurizer.description
    input_ids = writer.input("input_ids", INT64, AXES)
    present = writer.input("attention_mask", INT64, AXES) > 0
    if (dropped := featurizer.dropped) is not None:
        present = present & ~input_ids.equals(dropped)
    places = present.reshape(-1).op("NonZero").take(0)
    ids = input_ids.reshape(-1).take(places)
    lengths = present.astype(INT64).reduce("Sum", 1)
    packing = Packing(ids, lengths)

    given = {
        "ids": ids,
        "lengths": lengths,
        "firsts": writer.arange(packing.tokens),
        "words": lengths,
    }
    if featurizer.gives_positions:
        padding = description.architecture.padding
        real = (present & ~input_ids.equals(padding)).astype(INT64)
        given["positions"] = (real.op("CumSum", 1) * real + padding).reshape(-1).take(places)
    if description.types_pairs:  # a lone text's are all 0, so they may be left out
        usual = None if featurizer.needs_types else np.zeros((1, 1), INT64)
        types = writer.input("token_type_ids", INT64, AXES, usual) + input_ids * 0
        given["types"] = types.reshape(-1).take(places)

    own = "scores" if "scores" in network.outputs else "vector"
    results = translate(_with_tokens(network, own), writer, given)
    rows = present.astype(INT64).op("CumSum", 1, exclusive=1) + packing.starts.unsqueeze(1)

    def padded(y: Value, node: Node) -> tuple[Value, Sequence[Size]]:
        return packing.take(y, where(present, rows, packing.tokens)), (*AXES, node.shape[1])

    y, node = results[0]
    if not description.readout.poolings:
        return {"logits": padded(y, node)}
    pooled = y, (AXES[0], node.shape[1])
    if own == "scores":
        return {"logits": pooled}
    return {"sentence_embedding": pooled, "last_hidden_state": padded(*results[1])}


def _with_tokens(network: Network, output: str) -> Program:
    """A program for that output, and for every token's vector, which the network may skip."""
    g = Graph()
    tensors = network.tensors()
    head = network.trunk.head
    tokens, vectors, lengths = cast(PretrainedEncoder, network.encoder).build_whole(g, tensors)
    outputs = network.task.build(g, head, head.pool(vectors, lengths), lengths)
    g.load_state_dict({own: tensors[own].fetch() for own in network.head_parameters}, strict=False)
    return g.compile([outputs[output], tokens])


def inputs_for(network: Network, items: Sequence[Any]) -> dict[str, Array]:
    """What the file of `write_model` takes."""
    featurizer = network.featurizer
    packed = featurizer.collate(featurizer.encode(items))
    if not isinstance(featurizer, Subwords):
        return packed
    lengths = packed["lengths"]
    present = np.arange(lengths.max(initial=0)) < lengths[:, None]
    input_ids = np.full(present.shape, featurizer.description.architecture.padding, INT64)
    input_ids[present] = packed["ids"]
    inputs = {"input_ids": input_ids, "attention_mask": present.astype(INT64)}
    if featurizer.needs_types or np.any(packed.get("types", 0)):
        inputs["token_type_ids"] = np.zeros_like(input_ids)
        inputs["token_type_ids"][present] = packed["types"]
    return inputs
