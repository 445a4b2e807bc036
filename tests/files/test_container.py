"""The container and plain safetensors files: precisions, streaming, and replacing a file."""

import os
import stat
import tracemalloc

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from support import posix

import sequenceprocessing as sp
from sequenceprocessing._files import container
from sequenceprocessing._files.replacing import replacing
from sequenceprocessing._files.tensors import TensorFile, write_tensors
from sequenceprocessing._runtime.weights import Deferred


def loaded(path):
    with container.read(path, "test") as (_, fields, tensors):
        return fields, {name: tensor.fetch() for name, tensor in tensors.items()}


def version_of(path):
    with safe_open(str(path), "numpy") as file:
        return file.metadata()["format_version"]


def assert_same(found, expected):
    assert found.keys() == expected.keys()
    for name, array in expected.items():
        np.testing.assert_array_equal(found[name], array, strict=True)


@pytest.fixture
def tensors(rng):
    return {
        "bytes": np.arange(3, dtype=np.uint8),
        "columns": rng.standard_normal((70, 3000), np.float32).T,
        "double": rng.standard_normal((2, 2)),
        "empty": np.zeros((4, 0), np.float32),
        "flags": np.array([True, False]),
        "scalar": np.array(2.5, np.float32),
        "signed": np.array([[-128, 127]], np.int8),
        "vector": rng.standard_normal(5, np.float32),
    }


def test_safetensors_and_we_read_each_other(tensors, tmp_path):
    container.write(tmp_path / "sealed", "test", {"a": ["é", None]}, tensors)
    write_tensors(tmp_path / "plain", tensors)
    assert_same(load_file(tmp_path / "sealed"), tensors)
    assert_same(load_file(tmp_path / "plain"), tensors)
    assert loaded(tmp_path / "sealed")[0] == {"a": ["é", None]}
    assert version_of(tmp_path / "sealed") == "1"

    save_file({name: array.copy() for name, array in tensors.items()}, tmp_path / "theirs")
    with TensorFile(tmp_path / "theirs") as file:
        assert_same({name: own.fetch() for name, own in file.tensors().items()}, tensors)


@pytest.mark.parametrize("precision", ["float16", "bfloat16"])
def test_half_precisions_round_as_pytorch(precision, rng, torch, tmp_path):
    from safetensors.torch import load_file as load_torch

    ties = [1 + 2**-8, 1 + 3 * 2**-8, 0, -0.0, 1e-40, np.inf, -np.inf, np.nan]
    values = np.concatenate([ties, rng.standard_normal(99_992)]).astype(np.float32).reshape(-1, 8)
    values.view(np.uint32)[1, :2] = [0x7F800001, 0xFFFFFFFF]  # NaNs that rounding could lose
    with np.errstate(invalid="ignore"):
        write_tensors(tmp_path / "file", {"w": values}, {"format": "pt"}, precision)
    expected = torch.from_numpy(values).to(getattr(torch, precision))
    theirs = load_torch(tmp_path / "file")["w"]
    torch.testing.assert_close(theirs, expected, rtol=0, atol=0, equal_nan=True)
    with TensorFile(tmp_path / "file") as file:
        assert file.metadata == {"format": "pt"}
        assert_same({"w": file.tensor("w").fetch()}, {"w": expected.float().numpy()})


@pytest.mark.parametrize(
    ("precision", "error", "share"), [("bfloat16", 2**-8, 0.51), ("int8", 1 / 253.9, 0.27)]
)
def test_only_matrices_lose_precision(precision, error, share, tensors, tmp_path):
    matrix = tensors["columns"]
    matrix[0] = 0
    matrix[1] *= 1e6
    tensors["transitions"] = np.array([[0.1, -np.inf]], np.float32)
    path = tmp_path / "file"
    container.write(path, "test", {}, tensors, precision=precision, exact=["transitions"])
    assert version_of(path) == "2"
    assert path.stat().st_size < share * matrix.nbytes
    found = loaded(path)[1]
    difference = np.abs(found["columns"] - matrix)
    assert (difference <= error * np.abs(matrix).max(axis=1, keepdims=True)).all()
    assert_same(found, {**tensors, "columns": found["columns"].astype(np.float32)})


def test_float16_is_stored_as_numpy_rounds_it_and_never_overflows(rng, tmp_path):
    path, w = tmp_path / "file", np.float32(rng.normal(size=(300, 400)))
    w[0, :3] = 65519, -np.inf, 1e-7
    container.write(path, "test", {}, {"w": w, "row": w[1]}, precision="float16")
    assert version_of(path) == "2" and path.stat().st_size < 0.51 * w.nbytes
    expected = {"w": w.astype(np.float16).astype(np.float32), "row": w[1].copy()}
    w[-1, -1] = -65520
    with pytest.raises(ValueError, match="up to 65504, and 'w' has -65520"):
        container.write(path, "test", {}, {"w": w}, precision="float16")
    with pytest.raises(ValueError, match="up to 65504, and 'w' has -65520"):
        write_tensors(path, {"w": w}, precision="float16")
    assert_same(loaded(path)[1], expected)


def test_a_refused_write_leaves_the_earlier_file(tmp_path):
    path = tmp_path / "file"
    path.write_text("earlier")
    tensors = {"w": np.array([[1, np.nan]], np.float32)}
    with pytest.raises(ValueError, match="only finite numbers, and 'w'"):
        container.write(path, "test", {}, tensors, precision="int8")
    with pytest.raises(ValueError, match="precision: expected one of"):
        container.write(path, "test", {}, tensors, precision="int4")
    assert path.read_text() == "earlier"
    assert os.listdir(tmp_path) == ["file"]


def test_long_fields_stay_out_of_the_header_but_not_of_the_checksum(tmp_path):
    fields = {"tokenizer": '{"東京": 1}' * 100_000, "short": 1}
    path = tmp_path / "file"
    container.write(path, "test", fields, {}, version=2)
    data = path.read_bytes()
    assert int.from_bytes(data[:8], "little") < 1000
    assert loaded(path) == (fields, {})
    path.write_bytes(data[:-3] + b"2" + data[-2:])
    with pytest.raises(ValueError, match="checksum"):
        loaded(path)


@pytest.mark.parametrize("precision", container.PRECISIONS)
def test_a_copy_holds_only_blocks_in_memory(precision, tmp_path):
    table = np.ones((8192, 1024), np.float32)
    container.write(tmp_path / "first", "test", {}, {"table": table}, precision=precision)
    tracemalloc.start()
    try:
        with container.read(tmp_path / "first", "test") as (_, _, tensors):
            assert isinstance(tensors["table"], Deferred)
            container.write(tmp_path / "second", "test", {}, tensors, precision=precision)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < table.nbytes / 4
    assert (tmp_path / "second").read_bytes() == (tmp_path / "first").read_bytes()


def test_a_checkpoint_streams_its_weights_and_moments(rng, tmp_path):
    def build():
        g = sp.Graph()
        g.parameter("table", rng.standard_normal((4096, 1024), np.float32))
        return g, sp.Adam(g)

    g, optimizer = build()
    other, other_optimizer = build()
    optimizer.apply_gradients(g.state_dict())
    tracemalloc.start()
    try:
        sp.save_checkpoint(tmp_path / "file", g, optimizer)
        sp.load_checkpoint(tmp_path / "file", other, other_optimizer)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 4096 * 1024  # a quarter of the weights
    for own in (optimizer, other_optimizer):
        own.apply_gradients({"table": np.ones((4096, 1024), np.float32)})
    assert_same(other.state_dict(), g.state_dict())


def test_a_reader_keeps_its_file_when_another_takes_the_name(tmp_path):
    path = tmp_path / "file"
    container.write(path, "test", {}, {"w": np.ones(3)})
    with container.read(path, "test") as (_, _, tensors):
        container.write(path, "test", {}, {"w": np.zeros(3)})
        assert tensors["w"].fetch().tolist() == [1, 1, 1]


@posix
@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_owner_and_mode_are_kept_throughout(mode, tmp_path):
    def access(status):
        return status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode)

    path = tmp_path / "file"
    path.touch()
    path.chmod(mode)
    if os.geteuid() == 0:
        os.chown(path, 1234, 5678)
    before = access(path.stat())
    with replacing(path) as file:
        assert access(os.fstat(file.fileno())) == before
        file.write(b"new")
    assert access(path.stat()) == before
    assert path.read_bytes() == b"new"


@posix
def test_the_file_is_synced_before_the_rename_and_the_folder_after(tmp_path, monkeypatch):
    path = tmp_path / "file"
    synced = []
    monkeypatch.setattr(
        os, "fsync", lambda own: synced.append((os.fstat(own).st_ino, path.exists()))
    )
    with replacing(path) as file:
        file.write(b"new")
    assert synced == [(path.stat().st_ino, False), (tmp_path.stat().st_ino, True)]
