"""`pytorch_model.bin`: what torch.save writes is read, and anything else is refused by its cause.

Set SEQUENCEPROCESSING_FUZZ_SECONDS to go on mutating each kind of file for that long.
"""

import io
import itertools
import os
import pickle
import struct
import time
import tracemalloc
import zipfile

import numpy as np
import pytest

from sequenceprocessing._files import pickled
from sequenceprocessing._files.pickled import read_pickled

each_format = pytest.mark.parametrize("zipped", [True, False], ids=["zip", "stream"])
CELLS = np.arange(6, dtype="<f4")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "pytorch_model.bin"


def text(string):
    return b"X" + struct.pack("<I", len(string)) + string.encode()


def number(n):
    return b"\x8a\x10" + n.to_bytes(16, "little", signed=True)


def numbers(values):
    return b"(" + b"".join(map(number, values)) + b"t"


def tensor(shape=(2, 3), strides=(3, 1), offset=0, count=6):
    """The instructions for a view of storage "0"."""
    storage = text("storage") + b"ctorch\nFloatStorage\n" + text("0") + text("cpu") + number(count)
    view = number(offset) + numbers(shape) + numbers(strides)
    return b"ctorch._utils\n_rebuild_tensor_v2\n((" + storage + b"tQ" + view + b"\x89NtR"


def state(value):
    return b"\x80\x02}" + text("w") + value + b"s."


def as_zip(instructions, cells=CELLS, compression=zipfile.ZIP_STORED, **entries):
    file = io.BytesIO()
    entries = {"data.pkl": instructions, "data/0": cells.tobytes(), **entries}
    with zipfile.ZipFile(file, "w", compression) as archive:
        for name, content in entries.items():
            archive.writestr(f"model/{name}", content)
    return file.getvalue()


def as_stream(instructions, cells=CELLS, little_endian=True):
    header = [0x1950A86A20F9469CFC6C, 1001, {"little_endian": little_endian}]
    pickles = [*(pickle.dumps(part, 2) for part in header), instructions, pickle.dumps(["0"], 2)]
    return b"".join(pickles) + struct.pack("<q", len(cells)) + cells.tobytes()


def assorted(torch):
    torch.manual_seed(0)
    found = torch.nn.Sequential(torch.nn.Linear(3, 2), torch.nn.BatchNorm1d(2)).state_dict()
    base = torch.randn(4, 5, 6)
    dtypes = ["float64", "float16", "bfloat16", "int64", "int32", "int16", "int8", "uint8", "bool"]
    found.update({name: (9 * base[0].abs()).to(getattr(torch, name)) for name in dtypes})
    found.update(
        {
            "base": base,
            "tied": base,
            "offset": base[2:],
            "one cell": base[1, 2, 3],
            "permuted": base.permute(2, 0, 1),
            "stepped": base[1::2, :, 1:5:3],
            "narrow and turned": found["bfloat16"].T[1:],
            "repeated": base[0, 0].expand(3, 6),
            "position_ids": torch.arange(7).expand(1, -1),
            "empty": torch.zeros(0, 3),
            "parameter \N{GREEK SMALL LETTER ALPHA}": torch.nn.Parameter(torch.randn(3)),
        }
    )
    return found


@each_format
@pytest.mark.parametrize("protocol", [2, 4])
def test_it_reads_what_torch_saves(zipped, protocol, torch, path):
    saved = assorted(torch)
    torch.save(saved, path, pickle_protocol=protocol, _use_new_zipfile_serialization=zipped)
    found = read_pickled(path)
    assert list(found) == list(saved)
    for name, own in saved.items():
        narrow = own.dtype in (torch.float16, torch.bfloat16)
        expected = (own.float() if narrow else own).detach().numpy()
        assert (found[name].shape, found[name].dtype) == (expected.shape, expected.dtype)
        np.testing.assert_array_equal(found[name].fetch(), expected, strict=True)
        assert (found[name].rows is not None) == (own.is_contiguous() and own.ndim > 0)
        if found[name].rows and len(own) > 1:
            np.testing.assert_array_equal(found[name].rows(1, len(own)), expected[1:], strict=True)


def test_a_zip_with_no_checksums(torch, path):
    torch.serialization.set_crc32_options(False)
    try:
        torch.save({"w": torch.tensor(CELLS)}, path)
    finally:
        torch.serialization.set_crc32_options(True)
    np.testing.assert_array_equal(read_pickled(path)["w"], CELLS)


def test_an_ordered_dict_from_python_2(path):
    pairs = b"]](U\x01w" + tensor() + b"ea"
    path.write_bytes(as_stream(b"\x80\x02ccollections\nOrderedDict\n" + pairs + b"\x85R."))
    np.testing.assert_array_equal(read_pickled(path)["w"], CELLS.reshape(2, 3))


@pytest.mark.parametrize("wrap", [as_zip, as_stream])
def test_cells_are_read_late_from_a_file_that_the_last_tensor_closes(wrap, path, monkeypatch):
    opened = []

    class Watched(pickled._Sparing):
        def __init__(self, name, **options):
            super().__init__(name, **options)
            opened.append(self)

    monkeypatch.setattr(pickled, "_Sparing", Watched)
    content = wrap(state(tensor()))
    path.write_bytes(content)
    w = read_pickled(path)["w"]
    path.write_bytes(content.replace(CELLS.tobytes(), (-CELLS).tobytes()))
    np.testing.assert_array_equal(w.rows(1, 2), [-CELLS[3:]])
    path.write_bytes(b"")
    with pytest.raises(ValueError, match="cut short"):
        w.fetch()
    assert not opened[0].closed
    del w
    assert opened[0].closed
    with pytest.raises(ValueError, match="not a file of PyTorch's"):
        read_pickled(path)
    assert opened[1].closed


@each_format
def test_nothing_is_run(zipped, torch, path, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"w": MakesAFolder()}, path, _use_new_zipfile_serialization=zipped)
    with pytest.raises(ValueError, match=r"names '\w+\.mkdir'.*nothing in it was run"):
        read_pickled(path)
    assert not (tmp_path / "ran").exists()


@each_format
@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda torch: torch.nn.Linear(1, 1), r"names 'torch\.nn\.modules\.linear\.Linear'"),
        (lambda torch: torch.ones(1), "expected a dict of tensors, got a tensor"),
        (lambda torch: {"model": {"w": torch.ones(1)}}, "'model' is a value of type dict"),
        (lambda torch: {"w": torch.ones(1) * 1j}, "ComplexFloatStorage"),
        (lambda torch: {"w": torch.ones(1)._neg_view()}, "not a plain view"),
    ],
)
def test_what_else_torch_saves_is_refused(make, message, zipped, torch, path):
    torch.save(make(torch), path, _use_new_zipfile_serialization=zipped)
    with pytest.raises(ValueError, match=message):
        read_pickled(path)


BAD_PICKLES = [
    (b"cbuiltins\nlen\n", "names 'builtins.len'"),
    (text("builtins") + text("len") + b"\x93", "names 'builtins.len'"),
    (b"(ibuiltins\ndict\n", "instruction INST"),
    (b"\x82\x01", "instruction EXT1"),
    (b"ctorch\nFloatStorage\n)R", "expected a function"),
    (tensor() + b"}b", "sets the state"),
    (tensor(count=7), "too short: expected 28 bytes, got 24"),
    (tensor((5,), (1,), count=5), "too large: expected 20 bytes, got 24"),
    (tensor(count=2**40), "too short"),
    (tensor(count=2**100), "absurd size"),
    (tensor(offset=1), "reaches past its storage"),
    (tensor(strides=(4, 1)), "reaches past its storage"),
    (tensor(offset=3, strides=(-3, 1)), "absurd offset, shape or strides"),
    (tensor((1,) * 99, (1,) * 99), "absurd offset, shape or strides"),
    (tensor((2**20, 2**20), (0, 0)), "repeats cells"),
    (tensor((0, 2**40, 2**40), (1, 1, 1)), "absurdly large"),
    (b"Nr\xff\xff\xff\x7f", "memo of 2,147,483,647 entries"),
    (b"h\x07", "a value that it has not made"),
    (b"N" + b"q\x00h\x00\x86" * 99, "nested over 16 deep"),
    (b"N" + b"\x85" * 100_000, "nested over 16 deep"),
    (b"]" * 999 + b"a" * 998, "nested over 16 deep"),
    (b"(" * 100_000, "nested over 16 deep"),
    (b"})Ns", "key that is not a string"),
    (b"X\xff\xff\xff\x7f", "cut short"),
    (b"\x8e" + struct.pack("<Q", 2**60), "cut short"),
    (text("w" * 5000), "string of over 4,096"),
]
BAD_FILES = [
    *(
        (wrap(state(value)), message)
        for value, message in BAD_PICKLES
        for wrap in (as_zip, as_stream)
    ),
    (b"version https://git-lfs.github.com/spec/v1\n", "not a file of PyTorch's"),
    (as_zip(state(tensor()))[:-30], "zip is cut short"),
    (as_zip(state(tensor()), compression=zipfile.ZIP_DEFLATED), "compressed"),
    (as_zip(state(tensor()), byteorder=b"big"), "not little-endian"),
    (as_zip(state(tensor())).replace(b"data/0", b"data/1"), "no entry 'data/0'"),
    (as_zip(state(tensor())).replace(text("w"), text("v")), "checksum"),
    (as_stream(state(tensor()), little_endian=False), "not little-endian"),
    (as_stream(state(tensor()))[:-1], "too short"),
    (as_stream(state(tensor())) + b"\0", "too large"),
]


@pytest.mark.parametrize(("content", "message"), BAD_FILES, ids=[case[1] for case in BAD_FILES])
def test_a_bad_file_is_refused_by_its_cause_in_little_memory(content, message, path):
    path.write_bytes(content)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=message):
            read_pickled(path)
        assert tracemalloc.get_traced_memory()[1] < 1 << 20
    finally:
        tracemalloc.stop()


def test_the_limits_on_a_file_s_index(path, monkeypatch):
    tied = b"".join(text(str(i)) + b"h\0" for i in range(20_001))
    path.write_bytes(as_zip(tensor() + b"q\0}(" + tied + b"u."))
    with pytest.raises(ValueError, match="over 20,000 tensors"):
        read_pickled(path)
    path.write_bytes(as_zip(b"N" * 500_001))
    with pytest.raises(ValueError, match="over 500,000 instructions"):
        read_pickled(path)
    monkeypatch.setattr(pickled, "MOST_INDEX_BYTES", 1000)
    with pytest.raises(ValueError, match=r"'data\.pkl' has over 1,000 bytes"):
        read_pickled(path)
    path.write_bytes(as_zip(state(tensor()), **dict.fromkeys(map(str, range(99)), b"")))
    with pytest.raises(ValueError, match="directory has over 1,000 bytes"):
        read_pickled(path)


def mutated(content, rng):
    content = bytearray(content)
    for _ in range(rng.integers(1, 4)):
        at, other = rng.integers(len(content), size=2)
        count = rng.choice([1, 1, 2, 4, 8, 40])
        pieces = [rng.bytes(count), b"\xff" * count, bytes(count), content[other : other + count]]
        piece = pieces[rng.integers(len(pieces))]
        action = rng.integers(6)
        if action == 0:
            content[at:at] = piece
        elif action == 1:
            del content[at : at + count]
        elif action == 2:
            content[at] ^= 1 << rng.integers(8)
        else:
            content[at : at + len(piece)] = piece
    return bytes(content)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["zip", "pickle in a zip", "stream"])
def test_mutations_are_read_or_refused(kind, torch, path):
    base = torch.arange(6.0).reshape(2, 3)
    saved = torch.nn.Linear(1, 1, bias=False).state_dict()
    saved.update(weight=base, turned=base.T[1:], parameter=torch.nn.Parameter(base.half()))
    torch.save(saved, path, _use_new_zipfile_serialization=kind != "stream")
    content = path.read_bytes()
    if kind == "pickle in a zip":  # with a true checksum, so that it is parsed
        with zipfile.ZipFile(path) as archive:
            entries = {name.partition("/")[2]: archive.read(name) for name in archive.namelist()}
        content = entries.pop("data.pkl")
    end = time.monotonic() + float(os.environ.get("SEQUENCEPROCESSING_FUZZ_SECONDS", "0"))
    outcomes = set()
    for seed in itertools.takewhile(lambda n: n < 500 or time.monotonic() < end, itertools.count()):
        changed = mutated(content, np.random.default_rng(seed))
        path.write_bytes(as_zip(changed, **entries) if kind == "pickle in a zip" else changed)
        try:
            tensors = read_pickled(path)
        except ValueError as error:
            outcomes.add("refused" if type(error) is ValueError else repr(error))
            continue
        outcomes.add("read")
        for own in tensors.values():
            assert own.fetch().shape == own.shape
            assert own.size <= len(changed)
    assert outcomes == {"read", "refused"}
