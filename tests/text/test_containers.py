"""gzip, JSON arrays, Parquet and workbooks give what the plain file does."""

import contextlib
import datetime
import gzip
import io
import json
import sys
import zipfile

import pytest

import sequenceprocessing as sp

REVIEWS = [('good, "clean"; room', "pos"), ("bad\nfood", "neg"), ("007 | 北京", "pos")]
RECORDS = [{"text": text, "label": label} for text, label in REVIEWS]


def pairs(corpus):
    return [(sentence.text, sentence.label) for sentence in corpus]


def parquet(records, features=None):
    arrow = pytest.importorskip("pyarrow")
    table = arrow.Table.from_pylist(records)
    if features:
        metadata = {"huggingface": json.dumps({"info": {"features": features}})}
        table = table.replace_schema_metadata(metadata)
    file = io.BytesIO()
    pytest.importorskip("pyarrow.parquet").write_table(table, file, compression="zstd")
    return file.getvalue()


def workbook(*sheets):
    book = pytest.importorskip("openpyxl").Workbook()
    for rows in sheets:  # after an empty one
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def edited(data, old, new):
    """A zip archive, with a change to what it holds."""
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as given, zipfile.ZipFile(file, "w", 8) as made:
        for name in given.namelist():
            made.writestr(name, given.read(name).replace(old, new))
    return file.getvalue()


CONTAINERS = {
    "a JSON array": lambda: json.dumps(RECORDS, indent=1).encode("utf-16"),
    "jsonl": lambda: gzip.compress("\n".join(map(json.dumps, RECORDS)).encode()),
    "Parquet": lambda: parquet(RECORDS),
    "an Excel workbook": lambda: workbook([["Reviews"], [], ["text", "label"], *REVIEWS]),
}


@pytest.mark.parametrize("name", CONTAINERS)
def test_a_container_is_known_by_its_contents(name, read):
    found = read(CONTAINERS[name]())
    assert pairs(found) == REVIEWS and found.layout.startswith(name + ";")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", CONTAINERS)
def test_a_damaged_container_is_read_or_refused(name, read, rng):
    data = CONTAINERS[name]()
    with pytest.raises(sp.CorpusError, match=r"corpus\.txt"):
        read(data[: len(data) // 4 * 2])
    for at in rng.integers(len(data), size=30):
        with contextlib.suppress(sp.CorpusError):
            read(data[:at] + bytes([data[at] ^ 0x55]) + data[at + 1 :])


@pytest.mark.parametrize(
    "text",
    ["to O\nOslo B-LOC\n", "text\ngood, clean\n", "__label__a b\n", json.dumps(RECORDS), "a b c\n"],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_gzip_of_any_text(text, encoding, read):
    assert read(gzip.compress(text.encode(encoding)), "a.csv.gz") == read(text, "a.csv")


@pytest.mark.parametrize(
    "bomb",
    [
        lambda: gzip.compress((b" " * 999 + b"\n") * 20_000),
        lambda: parquet([{"text": "a" * 20_000_000}]),
        lambda: edited(workbook([["text"]]), b"<sheetData>", b"<sheetData>" + b" " * 20_000_000),
        lambda: workbook([{"XFD": "a"}, *[["b"]] * 2000]),
    ],
)
def test_a_bomb_is_refused(bomb, read):
    with pytest.raises(sp.CorpusError, match="unpacks past the limit of 200 times"):
        read(bomb())


def test_an_array_may_be_one_long_line(read):
    assert len(read(json.dumps([{"text": "a" * 999, "label": "x"}] * 1100))) == 1100
    assert read(json.dumps([["a " * 9000, {"entities": [[0, 1, "X"]]}]]))[0].labels[0] == "B-X"
    assert pairs(read('["good room", "bad"]')) == [("good room", None), ("bad", None)]


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        ('[{"text": "a"}, {"text": 1}]', "record 2: expected a string"),
        ('[\n{"text": "a"},\n\n{"text":\n1}]', "line 4: expected a string"),
        ('[{"text": "a"} {"text": "b"}]', "record 1: expected a comma"),
        ('[{"text": "a"}]\n[{"text": "b"}]', "line 2: expected one JSON array"),
        ('[{"text": "a"}, 3]', "record 2: expected a JSON object"),
        ("// exported\n" + json.dumps(RECORDS, indent=2), "line 1: expected a whole JSON"),
        ("[]", "the corpus is empty"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "an .xls file"),
    ],
)
def test_what_is_broken_gets_its_place(data, complaint, read):
    with pytest.raises(sp.CorpusError, match=complaint):
        read(data)


NAMES = {"names": ["O", "B-LOC"], "_type": "ClassLabel"}


@pytest.mark.parametrize(
    "feature",
    [{"feature": NAMES, "_type": "Sequence"}, {"feature": NAMES, "_type": "List"}, [NAMES]],
)
def test_parquet_keeps_the_names_of_tags(feature, read):
    record = {"id": "0", "tokens": ["to", "Oslo"], "pos_tags": [4, 9], "ner_tags": [0, 1]}
    data = parquet([record], {"ner_tags": feature, "id": {"dtype": "string", "_type": "Value"}})
    assert read(data)[0].labels == ["O", "B-LOC"]
    assert read(data, label_names=["O", "B-CITY"])[0].labels == ["O", "B-CITY"]


@pytest.mark.filterwarnings("error")
def test_parquet_values(read):
    day = datetime.date(2024, 5, 1)
    records = [{"text": b"a b", "label": 1, "day": day}, {"text": None, "label": -1, "day": day}]
    names = {"label": {"names": ["neg", "pos"], "_type": "ClassLabel"}}
    assert pairs(read(parquet(records, names))) == [("a b", "pos"), ("", None)]
    with pytest.raises(sp.CorpusError, match="row 2: a lone surrogate"):
        read(parquet([{"text": b"a"}, {"text": b"\xff"}]))
    assert read("PAR1 B-GENE\nbinds O\n")[0].words == ["PAR1", "binds"]


def test_cells_of_a_workbook(read):
    rows = [["text", "label"], ["a_x000D_b", 1.0], ["=so good", True], ['="a"&"b"', 2], [], [None]]
    data = edited(workbook(rows), b'"b"</f><v', b'"b"</f><v>42</v><x')
    assert pairs(read(data)) == [("a\rb", "1"), ("=so good", "TRUE"), ("42", "2")]
    words = [["word", "tag"], ["to", "O"], [1999, "B-DATE"], [], [",", "O"]]
    assert [s.words for s in read(workbook(words))] == [["to", "1999"], [","]]
    assert pairs(read(workbook([["text"], ["a; b"], ["c; d"]]))) == [("a; b", None), ("c; d", None)]


def test_a_second_sheet_is_not_dropped_silently(read):
    with pytest.warns(UserWarning, match="only the sheet 'Sheet1' is read, not 'Sheet2'"):
        assert len(read(workbook([["text"], ["a b"]], [["text"], ["c d"]]))) == 1
    with pytest.warns(UserWarning, match="only the sheet 'Sheet2' is read"):
        assert read(workbook([["Read me first"]], [["text"], ["c d"]]))[0].text == "c d"


def test_a_missing_extra_is_named(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(ImportError, match=r"sequenceprocessing\[tables\]"):
        read(b"PAR1\x15")
