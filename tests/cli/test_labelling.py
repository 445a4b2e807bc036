"""The whole loop on one CSV file, as spreadsheets save it."""

import csv
import gzip
import io
import json
from pathlib import Path

import pytest
import tiny_checkpoints as tiny

import sequenceprocessing as sp

TEXTS = [
    *(f"{start} {number}" for number in range(14) for start in ("good room", "we left oslo")),
    'the room, "so" good',
    "we left\nto Zoë; oslo",
    "=1+1 room",
    "007",
]


def label_of(text):
    return "stay" if "room" in text else "trip"


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return tiny.write(tmp_path_factory.mktemp("encoder"))


class Sheet:
    """The file, as a spreadsheet reads and writes it."""

    def __init__(self, header=("text", "label"), encoding="utf-8", above="", **dialect):
        self.path, self.encoding, self.above, self.dialect = Path("t.csv"), encoding, above, dialect
        self.text = next(i for i, name in enumerate(header) if name.lower() in ("text", "ticket"))
        cells = ({"id": f"{i:03}", header[self.text]: text} for i, text in enumerate(TEXTS))
        self.write([header, *([own.get(name, "") for name in header] for own in cells)])

    def write(self, rows):
        text = io.StringIO()
        csv.writer(text, **self.dialect).writerows(rows)
        self.path.write_bytes((self.above + text.getvalue()).encode(self.encoding))

    def read(self):
        text = self.path.read_bytes().decode(self.encoding)
        assert text.startswith(self.above)
        return list(csv.reader(io.StringIO(text[len(self.above) :], newline=""), **self.dialect))


SHEETS = [
    {},
    {"header": ["text"]},
    {"header": ["id", "text"], "lineterminator": "\n"},
    {"header": ["id", "Text", "Label", "note"], "delimiter": ";", "encoding": "utf-8-sig"},
    {"header": ["label", "text"], "delimiter": "\t", "encoding": "utf-16"},
    {"header": ["text", "label", "suggested", "note"], "quoting": csv.QUOTE_ALL},
    {"header": ["ticket", "label"], "delimiter": "\t"},
    {"above": "Tickets of May,\r\n,\r\n"},
    {"encoding": "cp1252"},
]


@pytest.mark.filterwarnings("ignore:unlabelled. they were left out")
@pytest.mark.parametrize("form", SHEETS, ids=str)
def test_the_loop_keeps_every_cell(run, encoder, form):
    sheet = Sheet(**form)
    options = ["--encoding", "cp1252"] if sheet.encoding == "cp1252" else []
    model = encoder
    for number, count in (("1", 8), ("2", 5), ("3", 19)):
        before, content = sheet.read(), sheet.path.read_bytes()
        assert (
            f"round: {number}"
            in run("suggest", model, "t.csv", "--count", count, "--mark", *options).out
        )
        header, *rows = after = sheet.read()
        names = [own.lower() for own in header]
        label, mark = names.index("label"), names.index("suggested")
        chosen = [row for row in rows if row[mark] == number]
        assert len(chosen) == count and not any(row[label] for row in chosen)
        for old, new in zip(before, after):
            assert all(a == b or (a, b) == ("", number) for a, b in zip(old, new))
        assert len(after) == len(before) and {len(row) for row in after} == {len(header)}
        remaining = iter(sheet.path.read_bytes())
        assert all(byte in remaining for byte in content)  # in order, so it only grew

        for row in chosen:
            row[label] = label_of(row[sheet.text])
        sheet.write(after)
        model = "m.safetensors"
        settings = ["--pretrained", encoder, "--freeze", "--epochs", 5, "--json"]
        facts = json.loads(run("train", "t.csv", "-o", model, *settings, *options).out)
        done = sum(bool(row[label]) for row in rows)
        assert (facts["sentences"], facts.get("unlabelled", 0)) == (done, len(TEXTS) - done)
    assert "no text is left" in run("suggest", model, "t.csv", "--mark", *options, status=1).err


def test_rows_are_written_as_they_stand(run, encoder):
    rows = ["1;good room;stay", '2;"bad; room";', "3;good room;", "4;we left ;", ";;"]
    found = run("suggest", encoder, "Title\nid;text;label\n" + "\n".join(rows), suffix=".csv")
    header, *chosen = found.out.splitlines()
    assert (header, sorted(chosen)) == ("id;text;label", [rows[1], rows[3]])
    assert "only 2 texts" in found.err
    assert (
        run("suggest", encoder, "text\nbad room\n", suffix=".csv").out == "text,label\nbad room,\n"
    )
    records = '{"text": "good", "label": "a"}\n{"text": "bad", "n": 1.50}\n'
    assert run("suggest", encoder, records, suffix=".jsonl").out == records.split("\n", 1)[1]


def test_a_tagger_is_offered_what_has_no_tags(run):
    sp.Tagger().fit([["to", "oslo"]] * 20, [["O", "B-L"]] * 20).save("m.safetensors")
    assert (
        run(
            "suggest", "m.safetensors", "to oslo\nqq xx, zz\n", "--count", 1, "--format", "text"
        ).out
        == "qq xx, zz\n"
    )
    records = '{"text": "to oslo", "spans": [[3, 7, "L"]]}\n{"text": "to rome"}\n'
    assert run("suggest", "m.safetensors", records, suffix=".jsonl").out == '{"text": "to rome"}\n'


def test_a_row_that_was_passed_over_is_not_marked_again(run, encoder):
    sheet = Sheet()
    for _ in range(2):
        run("suggest", encoder, "t.csv", "--count", 4, "--mark")
    assert sorted(row[2] for row in sheet.read()[1:] if row[2]) == list("11112222")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"we left oslo,\na good room,stay\nthe room was bad,\n", "needs a header"),
        (b"a good room,stay\nwe left oslo,trip\nthe room was bad,stay\nso,\n", "needs a header"),
        (gzip.compress(b"text,label\ngood room,\n"), "only a plain CSV"),
        (b'{"text": "good room"}\n', "only a plain CSV"),
    ],
)
def test_what_cannot_be_marked_is_left_alone(run, encoder, content, cause):
    Path("t.csv").write_bytes(content)
    assert cause in run("suggest", encoder, "t.csv", "--mark", status=1).err
    assert Path("t.csv").read_bytes() == content


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("labelled", [0, 1, 5])
def test_a_column_that_is_mostly_empty_is_read_under_any_name(run, delimiter, labelled):
    sheet = Sheet(["ticket", "team"], delimiter=delimiter)
    header, *rows = sheet.read()
    for row in rows[3 : 3 + labelled]:
        row[1] = label_of(row[0])
    sheet.write([header, *rows])
    assert [[own.text, own.label or ""] for own in sp.read_corpus("t.csv")] == rows


def test_other_models_leave_unlabelled_rows_out_and_say_so(run):
    table = "text,label\n" + "good room,stay\nwe left,trip\nso long,\n" * 10
    warning = "10 of 30 texts have no label, the first on line 4; left out"
    found = run("train", table, "-o", "m.safetensors", suffix=".csv")
    assert "sentences: 20" in found.out and f"{warning}, though --pretrained" in found.err
    found = run("evaluate", "m.safetensors", table, "--json", suffix=".csv")
    assert json.loads(found.out)["accuracy"] == 1 and warning in found.err

    table += "good room,trip\n"
    found = run("evaluate", "m.safetensors", table, "--errors", suffix=".csv").out
    assert found.startswith("line 32: 'trip', but 'stay' at ") and found.count("\n") == 1
    found = json.loads(
        run("evaluate", "m.safetensors", table, "--errors", "--json", suffix=".csv").out
    )
    assert (found["line"], found["text"], found["gold"]) == (32, "good room", "trip")


def test_a_rejected_row_keeps_its_place_with_no_label(run):
    sp.Classifier("bag").fit(TEXTS, list(map(label_of, TEXTS))).save("m.safetensors")
    tag = ("tag", "m.safetensors", "id,text\n1,qqq xxx\n2,good room 3\n", "--reject")
    assert run(*tag, 0.2, suffix=".csv").out == "id,text,label\n1,qqq xxx,\n2,good room 3,stay\n"
    records = map(json.loads, run(*tag, 0.2, "--json", suffix=".csv").out.splitlines())
    assert [own["label"] for own in records] == [None, "stay"]
    assert run(*tag, 5, suffix=".csv", status=1).out == ""


def test_zero_shot_is_that_of_python(run, encoder):
    Sheet()
    run(
        "zero-shot",
        encoder,
        "t.csv",
        "--labels",
        "good_room, bad",
        "trip=we left, to oslo",
        "-o",
        "m.safetensors",
    )
    labels = {"good_room": "good_room", "bad": "bad", "trip": "we left, to oslo"}
    expected = sp.Classifier.zero_shot(encoder, labels, TEXTS)
    found = sp.Classifier.load("m.safetensors")
    assert found.classes_ == list(labels)
    assert found.predict_proba(TEXTS) == pytest.approx(expected.predict_proba(TEXTS), abs=1e-4)
    assert "a new name" in run("zero-shot", encoder, "--labels", "a,a", "-o", "m", status=1).err
