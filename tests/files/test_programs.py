"""Saved programs: the round trip, the kept samples, and what is refused."""

import pickle
import re
import zlib

import numpy as np
import pytest
import safetensors
from catalogue import CATALOGUE, UNEXPORTED
from fixtures.programs import make_samples
from safetensors.numpy import load_file
from support import ROOT, as_list, assert_close

import sequenceprocessing as sp
from sequenceprocessing import _native
from sequenceprocessing._files import container
from sequenceprocessing._runtime.lowering import ROUNDED

SAMPLES = ROOT / "tests" / "fixtures" / "programs"
FUNCTION, INPUT, PARAMETER, CONSTANT, PACKED, EDGE, SHAPE, OUTPUT = range(8)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "program.safetensors"


def reloaded(program, path, **options):
    program.save(path)
    return sp.Program.load(path, **options)


def assert_same(found, expected):
    for a, b in zip(as_list(found), as_list(expected)):
        assert (a.dtype, a.shape) == (b.dtype, b.shape)
        np.testing.assert_array_equal(a, b)
    assert type(found) is type(expected) and len(as_list(found)) == len(as_list(expected))


@pytest.mark.parametrize("case", CATALOGUE + UNEXPORTED, ids=lambda case: repr(case[0])[:50])
def test_every_function_makes_the_round_trip(case, rng, path):
    """Rewritten in float32 with parameters after the first input, and as it is in float64."""
    function, reference, make = case
    arrays = make(lambda *shape: rng.standard_normal(shape), 5)
    for dtype in ("float32", "float64"):
        g = sp.Graph(dtype)
        inputs = {}
        nodes = []
        for i, array in enumerate(arrays):
            real = array.dtype.kind == "f"
            if real and i and dtype == "float32":
                nodes.append(g.parameter(f"x{i}", array))
            else:
                inputs[f"x{i}"] = array
                nodes.append(g.input(f"x{i}", array.shape, dtype=dtype if real else "int64"))
        program = g.compile(as_list(function(*nodes)), optimize=dtype == "float32")
        outputs = reloaded(program, path).run(inputs)
        assert_same(outputs, program.run(inputs))
    assert_close(outputs, as_list(reference(*arrays)), 1e-9)


def registered():
    text = (ROOT / "csrc" / "Files" / "Registry.def").read_text("utf-8")
    return set(re.findall(r"^[A-Z]+\((\w+)", text, re.MULTILINE))


@pytest.mark.source
def test_the_registry_has_every_constructor_that_python_calls():
    """Python calls sp_create_x wherever there is also a create_x."""
    headers = "".join(path.read_text("utf-8") for path in ROOT.glob("csrc/Functions/*.h"))
    names = set(re.findall(r"\b(?:sp_)?create_\w+(?=\()", headers))
    public = {name for name in names if hasattr(_native.lib, name)}
    of_training = {f"sp_create_{kind}" for kind in ROUNDED.values()}  # gradients are never saved
    assert {name for name in public if f"sp_{name}" not in public} - of_training <= registered()


@pytest.mark.source
def test_the_samples_call_every_constructor():
    held = b"".join(path.read_bytes() for path in SAMPLES.glob("*.safetensors"))
    assert not {name for name in registered() if b"\0" + name.encode() + b"\0" not in held}


@pytest.mark.parametrize("sample", sorted(SAMPLES.glob("*.safetensors")), ids=lambda p: p.stem)
def test_kept_samples_give_what_they_gave(sample):
    arrays = load_file(sample.with_suffix(".expected"))
    inputs = {name: array for name, array in arrays.items() if "/" not in name}
    expected = [arrays[f"output/{i}"] for i in range(len(arrays) - len(inputs))]
    assert_close(make_samples.run(sp.Program.load(sample), inputs), expected, 2e-5)


def transformer():
    g = sp.Graph()
    ids = g.input("ids", ("tokens",), dtype="int64")
    lengths = g.input("lengths", ("sequences",), dtype="int64")
    x = sp.layers.Embedding(g, "embedding", 2000, 64)(ids)
    x = sp.layers.TransformerEncoderLayer(g, "layer", 64, 4, 128)(x, lengths=lengths)
    return g, sp.layers.Linear(g, "head", 64, 7)(x)


@pytest.mark.parametrize("precision", ["float32", "bfloat16", "int8"])
def test_it_runs_as_one_compiled_in_that_precision(precision, rng, path):
    g, y = transformer()
    loaded = reloaded(g.compile(y), path, precision=precision)
    compiled = g.compile(y, precision=precision)
    for lengths in ([1], [40, 0, 3], [1]):
        inputs = {"ids": rng.integers(2000, size=sum(lengths)), "lengths": np.array(lengths)}
        assert_same(loaded.run(inputs), compiled.run(inputs))
        assert loaded.memory(inputs) == compiled.memory(inputs)
    assert loaded.operations == compiled.operations
    first = path.read_bytes()
    compiled.save(path)
    assert path.read_bytes() == first


@pytest.mark.parametrize("precision", ["float32", "int8"])
def test_biased_and_transposed_products(precision, rng, path):
    g = sp.Graph()
    x = g.input("x", (6, 3))
    w = g.parameter("w", rng.standard_normal((4, 5)))
    u = g.parameter("u", rng.standard_normal((6, 2)))
    outputs = [sp.Tanh()(x, is_biased=True) @ w, x.T @ u, w]
    inputs = {"x": rng.standard_normal((6, 3))}
    loaded = reloaded(g.compile(outputs), path, precision=precision)
    assert_close(loaded.run(inputs), g.compile(outputs, precision=precision).run(inputs), 1e-6)


def test_a_cache_goes_on_from_piece_to_piece(rng, path):
    program, _ = make_samples.decoder(rng)
    loaded = reloaded(program, path)
    x = rng.standard_normal((7, 8), "float32")
    state = loaded.new_state()
    pieces = [loaded.run({"x": piece}, state=state)[0] for piece in np.split(x, [3, 4])]
    assert state.length == 7
    assert_close(np.concatenate(pieces), program.run({"x": x}, state=program.new_state())[0], 1e-6)
    with pytest.raises(ValueError, match="has a cache"):
        loaded.run({"x": x})


def test_nested_scans(rng, path):
    g = sp.Graph()
    x = g.input("x", ("tokens", 2))
    w = g.parameter("w", rng.standard_normal((2, 2)))

    def step(h, row):
        inner = sp.scan(lambda c, r: (np.tanh(c @ w + r),) * 2, np.zeros(2), h + row)[1]
        return inner, inner

    program = g.compile(sp.scan(step, np.zeros(2), x)[1])
    inputs = {"x": rng.standard_normal((4, 2))}
    assert_same(reloaded(program, path).run(inputs), program.run(inputs))


def test_inputs_and_outputs_are_as_before(path):
    g = sp.Graph()
    x = g.input("größe " * 20, ("n", 2))
    keep = g.input("keep", ("n", 2), dtype="bool")
    g.input("labels", ("n",), dtype="int64")
    program = g.compile(np.where(keep, x, 0.0), aux=[(x > 1) & keep & np.array([True, False])])
    loaded = reloaded(program, path)
    inputs = {x.name: [[2, 3]], "keep": [[True, False]], "labels": [0]}
    assert isinstance(loaded, sp.Program)
    assert_same(loaded.run(inputs), program.run(inputs))
    with pytest.raises(ValueError, match=r"input 'keep' is missing.*no input named 'kept'"):
        loaded.run({x.name: [[2, 3]], "kept": 1})
    with pytest.raises(ValueError, match=r"expected shape \('n', 2\), got \(1, 3\)"):
        loaded.run({**inputs, "keep": [[True] * 3]})


def test_a_file_holds_the_moment_that_it_was_saved(path):
    g = sp.Graph()
    switch = sp.Switch()
    w = g.parameter("w", [1.0, 2.0])
    g.parameter("unused", np.ones(3))
    g.parameter("empty", np.ones((0, 2)))
    program = g.compile([switch(w), w * g.parameter("scalar", 2.0), g.parameters["empty"]])
    switch.turn = False
    loaded = reloaded(program, path)
    switch.turn = True
    g.load_state_dict({"w": [5.0, 5.0]}, strict=False)
    with safetensors.safe_open(path, "numpy") as file:
        assert set(file.keys()) == {"@index", "parameter/w", "parameter/scalar", "parameter/empty"}
    path.unlink()
    assert [y.tolist() for y in loaded.run()] == [[0, 0], [2, 4], []]


class Cube(sp.Function):
    def calculate(self, x):
        return x**3


def test_what_cannot_be_saved_leaves_the_earlier_file(path):
    g = sp.Graph()
    x = g.input("x", ("n", 2))
    g.compile(x * 2, training=True).save(path)
    before = path.read_bytes()
    in_step = sp.scan(lambda h, row: (Cube()(h + row),) * 2, np.zeros(2), x)[1]
    for program, complaint in [
        (g.compile(Cube()(x)), "Cube is written in Python"),
        (g.compile(in_step), "Cube is written in Python"),
        (g.compile(sp.Dropout()(x), training=True), "training=False"),
        (g.compile(g.parameter("wide", np.ones((0, 1 << 20)))), "past what a file may hold"),
    ]:
        with pytest.raises(ValueError, match=complaint):
            program.save(path)
    assert path.read_bytes() == before


def test_a_loaded_program_only_runs_forward(path):
    g = sp.Graph("float64")
    loaded = reloaded(g.compile(g.input("x", (2,)) * 2), path)
    for call in ("value_and_grad", "explain", "profile", "to_dot"):
        with pytest.raises(ValueError, match="only runs forward"):
            getattr(loaded, call)()
    with pytest.raises(ValueError, match="only runs forward"):
        loaded.save(path)
    with pytest.raises(TypeError, match="load its file"):
        pickle.dumps(loaded)
    with pytest.raises(ValueError, match="needs a float32 graph"):
        sp.Program.load(path, precision="int8")
    with pytest.raises(ValueError, match="precision"):
        sp.Program.load(path, precision="int4")


def test_other_files_are_refused_by_name(path):
    sp.save_checkpoint(path, sp.Graph())
    with pytest.raises(
        ValueError, match=r"program\.safetensors: expected a program, got a checkpoint"
    ):
        sp.Program.load(path)
    damaged = bytearray((SAMPLES / "tagger.safetensors").read_bytes())
    damaged[-1] ^= 1
    path.write_bytes(damaged)
    with pytest.raises(ValueError, match="checksum"):
        sp.Program.load(path)


def text(name):
    return [len(name), *np.frombuffer(name.encode() + bytes(8 - len(name) % 8), "int64").tolist()]


def forged(path, records, version=1, **changes):
    """A file written from docs/file-format.md alone, with right checksums. Its input is x."""
    words = [INPUT, *text("x"), 0, 2, -2, 2, *records]
    count = 5 + len(words)
    crc = zlib.crc32(np.array(words, "int64").tobytes() + bytes(16))
    head = [int.from_bytes(b"SPROGRAM", "little"), version, count, 8 * count + 16, crc]
    fields = {
        "dtype": "float32",
        "inputs": [{"name": "x", "dtype": "float32", "shape": [None, 2]}],
        "unused_inputs": [],
        "masks": [],
        "boolean_outputs": [],
        "listed": False,
        "cached": False,
        "operations": [],
    }
    tensors = {"@index": np.array(head + words, "int64"), "cells": np.zeros(4, "float32")}
    container.write(path, "program", {**fields, **changes}, tensors, version=2)
    return path


RELU = [FUNCTION, *text("create_relu")]


def test_a_file_written_from_the_manual_runs(path):
    program = sp.Program.load(forged(path, [*RELU, EDGE, 0, 1, 0, OUTPUT, 1]))
    assert program.run({"x": [[-1, 2]]}).tolist() == [[0, 2]]


def nested_scans(depth):
    records = [*RELU]
    for inner in range(depth):
        step = [1, inner, 2, 0, 0, 2, 0, 1, 1, 2]
        records += [FUNCTION, *text("sp_create_scan"), 1, 1, 0, 0, 1, 0, 0, *step]
    return records


@pytest.mark.parametrize(
    ("records", "complaint"),
    [
        ([], "at least one output"),
        ([99], "kind of a record"),
        ([OUTPUT], "past the end"),
        ([OUTPUT, 1], "node's number: expected 0 to 0, got 1"),
        ([EDGE, 0, 1, 0], "function's number"),
        ([*RELU, EDGE, 0, 1 << 61, 0], "past the end"),
        ([FUNCTION, *text("create_tensor")], "no constructor 'create_tensor'"),
        ([FUNCTION, *text("create_gelu"), 2], "create_gelu: a bool"),
        ([FUNCTION, *text("create_concat"), 1 << 32], "an int"),
        ([FUNCTION, *text("create_reshape"), 3, 1, 7], "a list of 3, got one of 1"),
        ([FUNCTION, *text("sp_create_scan"), 1, *[2**31 - 1] * 2, *[0] * 7], "inputs of a step"),
        ([CONSTANT, 0, 1, 2, 0], "an offset"),
        ([PARAMETER, 0, 2, 1 << 20, 1 << 20, 0], "bytes of the tensors"),
        ([PARAMETER, 0, 2, 0, 1 << 50, 0], "empty tensor"),
        ([PACKED, 1, 0, 0, 0, 0], "parameter's number"),
        ([SHAPE, 0, 0, 2, 3, 2], "an edge's output"),
        ([INPUT, *text("y"), 0, 1, -(1 << 40)], "a size"),
        ([INPUT, *text("y"), 0, 0, OUTPUT, 0], "no output depends on"),
        (nested_scans(1000), "operands of a step"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_index_is_refused(path, records, complaint):
    with pytest.raises(ValueError, match=f"program.safetensors: .*{complaint}"):
        sp.Program.load(forged(path, records))


def test_a_later_index_and_false_metadata_are_refused(path):
    for changes, complaint in [
        ({"version": 2}, "a later release"),
        ({"inputs": []}, "different inputs"),
        ({"boolean_outputs": [1]}, "boolean_outputs"),
    ]:
        with pytest.raises(ValueError, match=complaint):
            sp.Program.load(forged(path, [OUTPUT, 0], **changes))
