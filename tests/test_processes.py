"""Forks, threads, signals, full disks and long lives."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import ROOT, assert_close, posix, python

import sequenceprocessing as sp

MODEL = ROOT / "tests" / "fixtures" / "version1" / "tagger-lstm.safetensors"
PRELUDE = "import os, signal, sys, threading, numpy as np, sequenceprocessing as sp\n"
# Peak resident kilobytes. Unlike getrusage, this starts afresh when a process is executed.
PEAK = "def peak(): return int(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])\n"
linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def script(text, *arguments, **options):
    return python("-c", PRELUDE + PEAK + text, *arguments, **options)


@posix
def test_a_child_of_a_fork_runs_and_trains():
    """Another thread is inside a run, holding the read lock, at each fork."""
    text = """
sp.set_num_threads(2)
g = sp.Graph()
program = g.compile(g.input("x", (300, 300)) @ g.parameter("w", np.eye(300)))
inputs = {"x": np.ones((300, 300))}
def spin():
    while True: program.run(inputs)
threading.Thread(target=spin, daemon=True).start()
for _ in range(10):
    if os.fork() == 0:
        signal.alarm(60)
        before = sp.SGD(g).step(program, inputs).sum()
        os._exit(int(not program.run(inputs).sum() < before == 90000))
    print(os.wait()[1], flush=True)
os._exit(0)
"""
    assert script(text).stdout.split() == ["0"] * 10


def test_threads_share_a_program(rng):
    g = sp.Graph()
    program = g.compile(
        sp.layers.TransformerEncoderLayer(g, "block", 32, 4, 64)(g.input("x", (None, 32)))
    )
    inputs = [{"x": rng.standard_normal((n, 32))} for n in rng.integers(1, 200, 40)]
    with ThreadPoolExecutor(4) as pool:
        assert_close(
            list(pool.map(program.value_and_grad, inputs)),
            list(map(program.value_and_grad, inputs)),
            0,
        )


def test_a_run_never_sees_half_a_load():
    g = sp.Graph()
    x = g.input("x", (1, 200))
    program = g.compile(
        x @ g.parameter("a", np.zeros((200, 200)))
        - sp.Switch()(x) @ g.parameter("b", np.zeros((200, 200)))
    )

    def act(i):
        if i % 3 == 0:
            g.load_state_dict(dict.fromkeys("ab", np.full((200, 200), i)))
        return program.run({"x": np.ones((1, 200))}).any()

    with ThreadPoolExecutor(4) as pool:
        assert not any(pool.map(act, range(600)))


@linux
@pytest.mark.heavy
def test_memory_levels_off():
    text = """
tagger, count = sp.Tagger.load(sys.argv[1]), iter(range(10**9))
for _ in range(3):
    for n in range(1, 501): tagger.predict([[f"w{next(count)}" for _ in range(n)]])
    print(peak())
for _ in range(100_000): tagger.predict([["to", f"w{next(count)}"]])
print(peak())
"""
    peaks = list(map(int, script(text, MODEL).stdout.split()))
    assert peaks[-1] - peaks[0] < 3000


@linux
@pytest.mark.heavy
def test_tag_streams_in_flat_memory():
    text = "from sequenceprocessing._cli import main\n"
    text += "main(['tag', sys.argv[1]]); print(peak(), file=sys.stderr)"
    small, large = (
        int(script(text, MODEL, stdin="list trains to oslo on a friday\n" * n).stderr)
        for n in (2000, 150_000)
    )
    assert large - small < 3000


@linux
@pytest.mark.heavy
def test_a_large_vocabulary_costs_no_dense_gradient():
    text = """
g = sp.Graph()
table = g.parameter("table", np.zeros((500_000, 64), "float32"))
program = g.compile(sp.take(table, g.input("ids", (2,), dtype="int64")).sum())
before = peak()
for i in range(3): sp.Adam(g, sparse=True).step(program, {"ids": [i, 7]})
print(peak() - before)
"""
    assert int(script(text).stdout) < 20_000


@linux
@pytest.mark.heavy
def test_long_sentences_train_in_bounded_memory():
    text = """
words = [[f"w{i}" for i in row] for row in np.random.default_rng(0).integers(9999, size=(32, 5000))]
sp.Tagger().fit(words, [[word[-1] for word in own] for own in words], epochs=1)
print(peak())
"""
    assert int(script(text).stdout) < 600_000


@linux
@pytest.mark.heavy
def test_saving_and_loading_stream(tmp_path):
    build = """
tagger = sp.Tagger("transformer", embedding_dim=768, dim_feedforward=3072, num_layers=4)
tagger.fit([["a", "b"]], [["X", "Y"]], epochs=1).save(sys.argv[1])
"""
    measure = """
sp.Tagger.load(sys.argv[2]).save(sys.argv[1] + ".small")
start = peak()
tagger = sp.Tagger.load(sys.argv[1], precision=sys.argv[3])
tagger.predict([["a"]]), tagger.predict_proba([["a"]])
print(peak() - start)
tagger.save(sys.argv[1] + ".copy")
print(peak() - start)
"""
    script(build, tmp_path / "model")
    size = (tmp_path / "model").stat().st_size / 1024
    for precision, share in (("float32", 1), ("int8", 0.25)):
        peaks = script(measure, tmp_path / "model", MODEL, precision).stdout.split()
        assert max(map(int, peaks)) < (share + 0.25) * size


def test_ctrl_c_does_not_wait_for_a_long_step():
    """The step never ends, and like a native call it hears no signal."""
    text = """
import faulthandler, time
def endless(*arguments):
    time.sleep(0.2)
    signal.raise_signal(signal.SIGINT)
    threading.Event().wait()
sp.Optimizer.step = endless
signal.signal(signal.SIGINT, signal.default_int_handler)
faulthandler.dump_traceback_later(60, exit=True)
try:
    sp.Tagger().fit([["a", "b"] * 2000], [["X", "Y"] * 2000])
except KeyboardInterrupt:
    print("stopped")
"""
    assert script(text).stdout == "stopped\n"


def test_ctrl_c_stops_training_and_keeps_the_earlier_model():
    text = """
tagger = sp.Tagger.load(sys.argv[1])
before = tagger.predict_proba([["to", "oslo"]])[0]
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
    tagger.fit([["a", "b"]] * 99, [["X", "Y"]] * 99, epochs=10**8, warm_start=True)
except KeyboardInterrupt:
    print((tagger.predict_proba([["to", "oslo"]])[0] == before).all())
"""
    assert script(text, MODEL).stdout == "True\n"


@pytest.mark.parametrize(
    ("fault", "trace"),
    [
        pytest.param(
            "import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (999, 999))",
            "File too large",
            marks=posix,
        ),
        ("os.fsync = lambda _: os.kill(os.getpid(), 9)", ""),
    ],
)
def test_a_full_disk_or_a_kill_leaves_the_earlier_file(fault, trace, tmp_path):
    path = tmp_path / "model"
    path.write_bytes(MODEL.read_bytes())
    result = script(
        f"new = sp.Tagger().fit([['a']], [['X']], epochs=1)\n{fault}\nnew.save(sys.argv[1])",
        path,
        check=False,
    )
    assert result.returncode and (trace in result.stderr if trace else abs(result.returncode) == 9)
    assert path.read_bytes() == MODEL.read_bytes()
    assert not trace or os.listdir(tmp_path) == ["model"]


def test_importing_needs_only_numpy_and_cffi():
    loaded = script("print(*sys.modules)").stdout.split()
    assert not {"tqdm", "safetensors", "torch", "argparse", "sequenceprocessing._models"} & set(
        loaded
    )
