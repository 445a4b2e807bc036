"""Saved programs: a container whose first tensor is the index that C reads."""

from __future__ import annotations

import zlib

from .._bridge import PRECISIONS
from .._bridge.arguments import as_choice
from .._bridge.arrays import Array
from .._bridge.saved import CHECKSUM, HEAD_WORDS
from .._runtime.program import Program, weights_of
from .._runtime.saved import LoadedProgram, record
from .._runtime.weights import Deferred
from . import container
from .tensors import Form, blocks, lay_out

KIND = "program"
INDEX = "@index"  # its wide cells and its name put it first


def write_program(program: Program, path: container.Path) -> None:
    recorder, fields = record(program)
    weights = weights_of(program.graph)
    with weights.held():
        parameters = list(weights.deferred().items())
        tensors: dict[str, Array | Deferred] = {}
        for number, tensor in enumerate(recorder.tensors):
            if isinstance(tensor, int):
                name, value = parameters[tensor]
                tensors[f"parameter/{name}"] = value
            else:
                tensors[f"constant/{number}"] = tensor

        forms = {name: Form(tensor.dtype.name, tensor.shape) for name, tensor in tensors.items()}
        forms[INDEX] = Form("int64", (len(recorder.words),))
        offsets = lay_out(forms)
        extent = sum(form.nbytes for form in forms.values())
        try:
            index = recorder.index([offsets[name] for name in tensors], extent)
        except ValueError as error:
            raise ValueError(f"the program is past what a file may hold: {error}") from None

        crc = zlib.crc32(index[HEAD_WORDS:].data)
        for name in sorted(tensors, key=offsets.__getitem__):
            for block in blocks(tensors[name]):
                crc = zlib.crc32(block.data, crc)
        index[CHECKSUM] = crc
        container.write(path, KIND, fields, {INDEX: index, **tensors}, version=2)


def read_program(path: container.Path, precision: str) -> Program:
    as_choice(precision, "precision", PRECISIONS)
    with container.opened(path, KIND) as source:
        return LoadedProgram(source.file.fileno(), container.contents(source)[0], precision)
