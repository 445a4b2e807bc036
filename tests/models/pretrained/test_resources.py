"""What loading and serving cost, each measured in a process of its own."""

import sys
from pathlib import Path

import pytest
import tiny_checkpoints as tiny
from support import checkpoint, python

pytestmark = [pytest.mark.heavy, pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")]

PEAK = """
import sys, sequenceprocessing as sp
def status(key):
    return 1024 * int(open("/proc/self/status").read().split(key + ":")[1].split()[0])
"""


@pytest.mark.parametrize(("precision", "most"), [("float32", 1.35), ("int8", 0.8)])
def test_serving_bert_base(precision, most):
    folder = checkpoint("dslim/bert-base-NER")
    script = """
before = status("VmRSS")
tagger = sp.Tagger.from_pretrained(sys.argv[1], precision=sys.argv[2])
tagger.predict([["We", "left", "Oslo", "."] * 8] * 16 + [["word"] * 500])
print(status("VmHWM") - before)
"""
    added = int(python("-c", PEAK + script, folder, precision).stdout)
    assert added < most * (Path(folder) / "model.safetensors").stat().st_size


def test_a_stream_takes_no_memory_beyond_its_vectors(tmp_path):
    script = """
embedder = sp.Embedder(sys.argv[1])
embedder.encode(f"the room {number}" for number in range(5_000))
before = status("VmHWM")
vectors = embedder.encode(f"the room {number}" for number in range(100_000))
print((status("VmHWM") - before) / vectors.nbytes)
"""
    assert float(python("-c", PEAK + script, tiny.write(tmp_path)).stdout) < 1.5


def test_a_cached_model_starts_without_the_client():
    name = "sentence-transformers/all-MiniLM-L6-v2"
    checkpoint(name)
    script = f"import sys, sequenceprocessing as sp; sp.Embedder({name!r}); print(*sys.modules)"
    python("-c", script)
    modules = set(python("-c", script, HF_HUB_OFFLINE="1").stdout.split())
    unneeded = {
        "torch",
        "tqdm",
        "huggingface_hub.file_download",
    }
    unneeded |= {"sequenceprocessing._text.reading", "sequenceprocessing._text.splitting"}
    assert not modules & unneeded
    absent = python("-c", script.replace("L6", "L0"), check=False, HF_HUB_OFFLINE="1")
    assert absent.stderr.splitlines()[-1].startswith(f"OSError: {name.replace('L6', 'L0')}: ")
