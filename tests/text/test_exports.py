"""What annotation tools write is read as its annotator meant, or gets a message that says why."""

import csv
import io
import json

import pytest

import sequenceprocessing as sp
from sequenceprocessing._text.labels import IGNORED

pytestmark = pytest.mark.filterwarnings("error")

TEXT = "We left New York."
PLACES = [(TEXT, [("New York", "LOC")]), ("Nothing here.", [])]
REGION = {"start": 8, "end": 16, "text": "New York", "labels": ["LOC"]}
SPAN = {"start": 8, "end": 16, "label": "LOC"}
TIMES = {"created_at": "2024-05-01T10:00:00Z", "updated_at": "2024-05-01T10:00:00Z"}


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def table(*records):
    """As Label Studio writes one: sorted names, and lists and objects in JSON."""
    file = io.StringIO()
    writer = csv.DictWriter(file, sorted(set().union(*records)), quoting=csv.QUOTE_NONNUMERIC)
    writer.writeheader()
    for record in records:
        nested = {key: json.dumps(v) for key, v in record.items() if isinstance(v, (list, dict))}
        writer.writerow({**record, **nested})
    return file.getvalue()


def array(*records):
    return json.dumps(records, indent=2)


def run(name, *values, **more):
    results = [{"from_name": name, "to_name": "text", "value": value} for value in values]
    return {"result": [*results, {"type": "relation"}], "was_cancelled": False, **TIMES, **more}


def task(text, *runs, **data):
    return {"id": 1, "annotations": runs, "predictions": [], "data": {"text": text, **data}}


def flat(text, number=1, **labels):
    """A task in Label Studio's JSON-MIN and CSV."""
    notes = {"annotator": 1, "annotation_id": number, "lead_time": 2.5, **TIMES}
    return {"text": text, "id": 7, **labels, **notes}


def entities(corpus):
    return [(s.text, [(s.text[a:b], label) for label, a, b in s.spans]) for s in corpus]


def labels(corpus):
    return [sentence.label for sentence in corpus]


EXPORTS = {
    "Label Studio": [task(TEXT, run("label", REGION)), task("Nothing here.", run("label"))],
    "its own name": [task(TEXT, run("where", REGION)), task("Nothing here.", run("where"))],
    "JSON-MIN": [flat(TEXT, label=[REGION]), flat("Nothing here.")],
    "JSON-MIN's own name": [flat(TEXT, where=[REGION]), flat("Nothing here.")],
    "spaCy's pairs": [[TEXT, {"entities": [[8, 16, "LOC"]]}], ["Nothing here.", {"entities": []}]],
    "spaCy's ents": [
        {"text": TEXT, "ents": [SPAN], "sents": [{"start": 0, "end": 17}], "tokens": [{"id": 0}]},
        {"text": "Nothing here.", "ents": [], "tokens": [{"id": 0}]},
    ],
    "spaCy's groups": [{"text": TEXT, "spans": {"sc": [SPAN]}}, {"text": "Nothing here."}],
    "doccano": [
        {"text": TEXT, "annotations": [{"label": "LOC", "start_offset": 8, "end_offset": 16}]},
        {"text": "Nothing here.", "annotations": []},
    ],
    "through pandas": [{"text": TEXT, "label": [[8.0, 16.0, "LOC"]]}, {"text": "Nothing here."}],
    "Prodigy": [
        {"text": TEXT, "spans": [{**SPAN, "token_start": 2}], "answer": "accept"},
        {"text": "Bad one.", "spans": [{**SPAN, "start": 0, "end": 3}], "answer": "reject"},
        {"text": "Nothing here.", "answer": "accept"},
    ],
}


@pytest.mark.parametrize("write", [lines, array, lambda *records: json.dumps(records)])
@pytest.mark.parametrize("tool", EXPORTS)
def test_spans(tool, write, read):
    found = read(write(*EXPORTS[tool]))
    assert entities(found) == PLACES and found[0].labels == ["O", "O", "B-LOC", "I-LOC", "O"]


@pytest.mark.parametrize("tool", ["JSON-MIN", "JSON-MIN's own name"])
def test_spans_in_a_table(tool, read):
    assert entities(read(table(*EXPORTS[tool]))) == PLACES


def test_label_studio_in_conll(read):
    rows = "-DOCSTART- -X- O\nAcme -X- _ B-PARTY NAME\nInc -X- _ I-PARTY NAME\nsued -X- _ O\n"
    assert read(rows)[0].labels == ["B-PARTY NAME", "I-PARTY NAME", "O"]
    assert read(rows + "\nwe -X- _ O\nwon -X- _ O\n" * 10)[:1] == read(rows)
    assert read("Acme -X- _ B-ORG O\nsued -X- _ O O\n", column=3)[0].labels == ["B-ORG", "O"]


@pytest.mark.parametrize(
    ("write", "records"),
    [
        (array, [task("a b", run("topic", {"choices": own})) for own in (["x"], ["x", "y"])]),
        (array, [flat("a b", kind=own) for own in ("x", {"choices": ["x", "y"]})]),
        (table, [flat("a b", kind=own) for own in ("x", {"choices": ["x", "y"]})]),
        (lines, [{"text": "a b", "cats": {"x": 1.0, "y": own}} for own in (0.0, True)]),
        (lines, [["a b", {"cats": {"x": 1, "y": own}}] for own in (0, 1)]),
        (lines, [{"text": "a", "accept": own, "answer": "accept"} for own in (["x"], ["x", "y"])]),
        (lines, [{"text": "a", "annotations": [{"label": c} for c in own]} for own in ("x", "xy")]),
        (table, [{"id": 1, "text": "a b", "label": own, "Comments": ""} for own in ("x", "x#y")]),
    ],
)
def test_one_choice_or_several(write, records, read):
    assert labels(read(write(*records))) == [["x"], ["x", "y"]]
    assert labels(read(write(records[0], records[0]))) == ["x", "x"]


def test_what_label_studio_keeps_beside_an_annotation(read):
    def said(choice, **more):
        return run("sentiment", {"choices": [choice]}, **more)

    tasks = [
        task("a b", said("old", created_at="2020"), said("new"), said("no", was_cancelled=True)),
        task("c d", said("true", ground_truth=True, created_at="2020"), said("new")),
        task("e f", said("checked"), label="guessed"),
        task("g h"),
    ]
    with pytest.warns(UserWarning) as heard:
        assert labels(read(json.dumps(tasks))) == ["new", "true", "checked"]
    assert "record 1: a task has annotations that differ" in str(heard[0].message)
    assert "record 4: a task that nobody annotated" in str(heard[1].message)


@pytest.mark.parametrize("write", [array, table])
def test_a_task_with_no_annotation_is_no_text_without_entities(write, read):
    with pytest.warns(UserWarning, match="nobody annotated"):
        assert len(read(write(flat(TEXT, label=[REGION]), flat("In Oslo.", None)))) == 1


@pytest.mark.parametrize("write", [array, table])
def test_stars_are_classes(write, read):
    found = read(write(*(flat("a b", stars=[{"rating": own}]) for own in (4, 5, 4))))
    assert list(map(int, labels(found))) == [4, 5, 4]


@pytest.mark.parametrize(
    ("write", "early", "late"),
    [
        (lines, {"answer": "accept"}, {"spans": [SPAN], "answer": "accept"}),
        (lines, {"label": []}, {"label": [[8, 16, "LOC"]]}),
        (array, flat("Nothing here."), flat(TEXT, where=[REGION])),
        (table, flat("Nothing here."), flat(TEXT, label=[REGION])),
    ],
)
def test_spans_that_come_late(write, early, late, read):
    found = read(write(*[{"text": "Nothing here.", **early}] * 300, {"text": TEXT, **late}))
    assert entities(found) == [PLACES[1]] * 300 + [PLACES[0]]


RIO = {"text": "🎉🎉🎉 in Rio we met", "label": [[10, 13, "LOC"]]}
EITHER = {"text": "🎉去北京玩", "label": [[3, 5, "LOC"]]}


def test_the_file_shows_what_its_offsets_count(read):
    assert [found for _, found in entities(read(lines(EITHER, RIO)))] == [
        [("北京", "LOC")],
        [("Rio", "LOC")],
    ]
    copied = {"text": EITHER["text"], "label": [{**REGION, "start": 3, "end": 5, "text": "北京"}]}
    assert entities(read(lines(copied)))[0][1] == [("北京", "LOC")]
    plain = {**RIO, "label": [[7, 10, "LOC"]]}
    assert entities(read(lines(EITHER, plain)))[0][1] == [("京玩", "LOC")]
    with pytest.raises(sp.CorpusError, match=r"line 2: .*UTF-16.*line 1 .*offsets="):
        read(lines(plain, RIO))


def test_offsets_that_could_count_either(read):
    with pytest.warns(UserWarning, match="line 1: .*UTF-16.*offsets="):
        read(lines(EITHER))
    assert entities(read(lines(EITHER), offsets="utf-16"))[0][1] == [("北京", "LOC")]
    assert entities(read(lines(EITHER), offsets="characters"))[0][1] == [("京玩", "LOC")]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-32-le"])
def test_random_spans_among_emoji(encoding, read, rng):
    def offset(text):
        return len(text.encode(encoding)) // len("a".encode(encoding))

    records, expected = [], []
    for _ in range(200):
        words = rng.choice(["🎉", "👍🏽", "𠮷", "a", "to", "Oslo", "Zoë"], 9).tolist()
        at = rng.integers(9)
        end = offset(" ".join(words[: at + 1]))
        records.append({"text": " ".join(words), "label": [[end - offset(words[at]), end, "X"]]})
        expected.append((" ".join(words), [(words[at], "X")]))
    assert entities(read(lines(*records))) == expected


def test_nested_spans(read):
    spans = [[0, 16, "ORG"], [8, 16, "LOC"], [17, 20, "X"]]
    text = lines({"text": "Bank of New York won", "label": spans})
    with pytest.raises(sp.CorpusError, match=r"line 1: .*overlap.*nested="):
        read(text)
    assert entities(read(text, nested="outer"))[0][1] == [("Bank of New York", "ORG"), ("won", "X")]
    assert entities(read(text, nested="inner"))[0][1] == [("New York", "LOC"), ("won", "X")]


def test_rejects_of_one_label_are_its_negatives(read):
    answers = ("accept", "reject", "ignore")
    records = [{"text": "a b", "label": "SPAM", "answer": own} for own in answers]
    assert labels(read(lines(*records))) == ["SPAM", "not SPAM"]
    with pytest.warns(UserWarning, match="line 2: a rejected label is left out"):
        assert labels(read(lines(*records, {**records[0], "label": "AD"}))) == ["SPAM", "AD"]


def test_numbers_get_their_names(read):
    tags = lines({"tokens": list("abcd"), "ner_tags": [1, IGNORED, 2, 0]})
    with pytest.warns(UserWarning, match="line 1: the tags are numbers.*label_names="):
        read(tags)
    named = ["B-X", IGNORED, "I-X", "O"]
    for text in (tags, "a 1\nb -100\nc 2\nd 0\n", "a B-X\nb -100\nc I-X\nd O\n"):
        assert read(text, label_names=["O", "B-X", "I-X"])[0].labels == named
    assert read("a B-X\nb -100\nc I-X\nd O\n")[0].labels == named
    rows = "text,label\na b,0\nc d,1.0\ne f,-1\n"
    assert labels(read(rows, label_names={"0": "no", 1: "yes"})) == ["no", "yes", None]
    with pytest.raises(sp.CorpusError, match=r"line 3: the label '1\.0' has no name"):
        read(rows, label_names=["no"])


def test_the_numbers_of_spans_get_their_names(read):
    text = lines({"text": TEXT, "annotations": [{"label": 7, "start_offset": 8, "end_offset": 16}]})
    with pytest.warns(UserWarning, match="label_names="):
        read(text)
    assert entities(read(text, label_names={7: "LOC"})) == PLACES[:1]


@pytest.mark.parametrize(
    "options",
    [
        {"label_names": "OB"},
        {"label_names": []},
        {"label_names": [0, 1]},
        {"label_separator": 1},
        {"offsets": "bytes"},
        {"nested": True},
    ],
)
def test_bad_arguments(options, read):
    with pytest.raises((TypeError, ValueError), match=next(iter(options))):
        read("a O\n", **options)


def rows(*cells):
    return "text,label\n" + "".join(f"a b,{cell}\n" for cell in cells)


def test_one_number_written_in_two_ways(read):
    assert labels(read(rows("1", "1.0", "0.0"))) == ["1", "1", "0"]
    assert labels(read(rows("1.0", "0.0"))) == ["1.0", "0.0"]
    found = read(lines(*({"text": "a", "label": own} for own in (1, 1.0, float("nan")))))
    assert list(map(repr, labels(found))) == ["1", "1", "None"]


def test_labels_that_are_joined(read):
    with pytest.warns(UserWarning, match="line 3: 'bill#ship' .*label_separator="):
        read(rows("bill", "bill#ship"))
    found = read(rows("bill", "bill # ship", ""), label_separator="#")
    assert labels(found) == [["bill"], ["bill", "ship"], []]
    assert read("__label__a good room __comment__check this\n")[0].text == "good room"


@pytest.mark.parametrize(
    ("cell", "doubt"),
    [("-1", "a class"), ("NaN", "among numbers"), ("#DIV/0!", "among numbers")],
)
def test_numbers_that_are_no_classes(cell, doubt, read):
    with pytest.warns(UserWarning, match=f"line 4: .*{doubt}"):
        read(rows("0", "1", cell))


@pytest.mark.parametrize("write", [lines, table])
@pytest.mark.parametrize(
    "names",
    ["query passage", "text text_pair", "sentence1 sentence2", "premise hypothesis", "question a"],
)
def test_a_pair_is_read_unless_a_side_is_named(names, write, read):
    first, second = names.split()
    text = write(*[{first: "is it far", second: "it is a long way from here", "label": "x"}] * 2)
    assert read(text)[0].pair == ("is it far", "it is a long way from here")
    assert read(text, text_column=first)[0].text == "is it far"


def test_other_ways_to_write_a_pair(read):
    assert read(lines({"text": ["is it far", "it is"], "label": 1}))[0].pair == (
        "is it far",
        "it is",
    )
    assert read("".join(f"is {i} far,{'a long way ' * 3}{i},x\n" for i in range(5)), "p.csv")[
        0
    ].pair
    asked = read("question,desk\n" + "".join(f"is {i} far,travel and visas\n" for i in range(5)))[0]
    assert (asked.pair, asked.label) == (None, "travel and visas")
    assert read("query,text,label\nNO_QUERY,good room,x\n")[0].text == "good room"


@pytest.mark.parametrize("name", ["", "notes", "text", "comment", "Unnamed: 2"])
@pytest.mark.parametrize("at", range(3))
def test_an_empty_column(name, at, read):
    grid = [["review", "label"], ["good room", "pos"], ["bad food", "neg"]]
    for number, row in enumerate(grid):
        row.insert(at, "" if number else name)
    found = read("".join(",".join(row) + "\n" for row in grid))
    assert [(s.text, s.label) for s in found] == [("good room", "pos"), ("bad food", "neg")]


def test_labels_with_no_texts(read):
    with pytest.warns(UserWarning, match="line 4: a label has no text"):
        read(rows("0", "1") + ",1\n")
    with (
        pytest.warns(UserWarning),
        pytest.raises(sp.CorpusError, match="no row has a text in 'text'"),
    ):
        read("text,label\n,0\n,1\n")


@pytest.mark.parametrize(
    "record", [{"text": "a \ud83c"}, {"text": "a", "label": "\udf89"}, {"text": "\ud83c", "x": 1}]
)
def test_a_lone_surrogate_gets_its_line(record, read):
    whole = {"text": "🎉", "label": "x", "note": "\ud83c"}
    with pytest.raises(sp.CorpusError, match=r"corpus\.txt: line 2: a lone surrogate"):
        read(lines(whole, record))
