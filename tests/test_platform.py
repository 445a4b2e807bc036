"""What goes wrong on one system or another: code pages, line ends, names and open files."""

import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import ROOT, needed, python

import sequenceprocessing as sp
from sequenceprocessing._bridge.core import lib
from sequenceprocessing._checkpoints.folder import Folder
from sequenceprocessing._files.replacing import replacing
from sequenceprocessing._files.tensors import TensorFile, write_tensors
from sequenceprocessing._platform import system

FIXTURES = ROOT / "tests" / "fixtures"
NAME = "Zoë's 模型 😀"
windows = pytest.mark.skipif(sys.platform != "win32", reason="only Windows does this")


def command(*arguments, stdin=b"", **environment):
    return subprocess.run(
        [sys.executable, "-m", "sequenceprocessing", *map(str, arguments)],
        input=stdin,
        capture_output=True,
        env={**os.environ, **environment},
    )


@pytest.fixture
def embedder():
    needed("tokenizers")
    return sp.Embedder.load(FIXTURES / "version2" / "pretrained" / "embedder-mpnet.safetensors")


def test_the_commands_speak_utf8_with_lf_under_any_code_page(tmp_path):
    corpus, model = tmp_path / f"{NAME}.txt", tmp_path / NAME
    corpus.write_bytes("to O\r\n東京 B-şehir\r\n\r\n".encode() * 20)
    foreign = {"PYTHONIOENCODING": "cp936"}
    assert command("train", corpus, "--output", model, **foreign).returncode == 0
    tagged = command("tag", model, stdin="to 東京\r\n".encode(), **foreign)
    assert tagged.stdout == "to/O 東京/B-şehir\n".encode()
    refused = command("tag", f"{model}.absent", **foreign)
    assert NAME.encode() in refused.stderr and b"\r" not in refused.stderr


def test_c_opens_a_path_that_is_not_ascii(tmp_path):
    path = tmp_path / NAME
    path.write_bytes((FIXTURES / "programs" / "tagger.safetensors").read_bytes())
    saved = lib.sp_load_program(str(path).encode(), 0)
    assert lib.sp_saved_input_count(saved) == 2
    lib.sp_free_saved(saved)


def test_a_checkpoint_is_saved_over_the_folder_that_it_came_from(embedder, tmp_path):
    folder = tmp_path / NAME
    embedder.save_pretrained(folder)
    names = sorted(folder.rglob("*"))
    unread, again = sp.Embedder(folder), sp.Embedder(folder)
    again.save_pretrained(folder)
    for model in (unread, again, sp.Embedder(folder)):
        np.testing.assert_array_equal(model.encode([NAME]), embedder.encode([NAME]))
    assert sorted(folder.rglob("*")) == names


@pytest.mark.parametrize(
    "name", ["../w", "a/../../w", "/w", r"..\w", r"\w", "C:w", r"\\pc\share\w"]
)
def test_a_checkpoint_names_no_file_outside_its_folder(name, tmp_path):
    with pytest.raises(ValueError, match="outside the checkpoint"):
        Folder(str(tmp_path)).path(name)


def test_threads_read_one_file_while_it_is_replaced(tmp_path):
    path, rows = tmp_path / NAME, np.arange(64_000.0).reshape(64, -1)
    write_tensors(path, {"w": rows})
    with TensorFile(path) as source, ThreadPoolExecutor(4) as pool:
        position = source.file.raw.tell()
        reads = pool.map(lambda i: source.tensor("w").rows(i % 64, i % 64 + 1), range(640))
        write_tensors(path, {"w": -rows})
        np.testing.assert_array_equal(np.concatenate(list(reads)), np.tile(rows, (10, 1)))
        assert source.file.raw.tell() == position
    with TensorFile(path) as source:
        np.testing.assert_array_equal(source.tensor("w").fetch(), -rows)
    assert os.listdir(tmp_path) == [NAME]


@windows
def test_a_file_that_another_program_holds_is_kept(tmp_path):
    path = tmp_path / "model"
    path.write_bytes(b"old")
    refusal = pytest.raises(PermissionError, match=r"open in another program.*model")
    with path.open("rb"), refusal, replacing(path) as file:
        file.write(b"new")
    assert path.read_bytes() == b"old" and os.listdir(tmp_path) == ["model"]


def test_a_file_that_is_held_for_a_moment_is_replaced(tmp_path, monkeypatch):
    path = tmp_path / "model"
    path.write_bytes(b"old")
    with path.open("rb") as scanner:
        monkeypatch.setattr("time.sleep", lambda _: scanner.close())
        with replacing(path) as file:
            file.write(b"new")
    assert path.read_bytes() == b"new" and os.listdir(tmp_path) == ["model"]


def test_a_command_that_is_asked_to_stop_leaves_no_partial_file(tmp_path):
    text = f"""
import os, signal, sys
from sequenceprocessing._cli import main
os.fsync = lambda _: signal.raise_signal({int(system.STOP_SIGNAL)})
sys.exit(main(["train", "-", "--epochs", "1", "--output", sys.argv[1]]))
"""
    result = python("-c", text, tmp_path / "model", stdin="to O\noslo B-to\n", check=False)
    assert result.returncode == 143 and not os.listdir(tmp_path), result.stderr


def test_a_port_that_is_being_served_is_refused():
    with socket.socket() as first, socket.socket() as second:
        system.claim_port(first), system.claim_port(second)
        first.bind(("127.0.0.1", 0))
        first.listen()
        with pytest.raises(OSError):
            second.bind(first.getsockname())
