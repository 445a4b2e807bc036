"""Each format through each command. These call `main`, to spare a process for each."""

import csv
import gzip
import io
import json
import signal
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
import tiny_checkpoints
from support import posix

import sequenceprocessing as sp
from sequenceprocessing._cli import main

SMALL = ["--embedding-dim", 16, "--hidden-size", 16, "--batch-size", 4, "--epochs", 6]
PLACES = "to O\nOslo B-LOC\n. O\n\nwe O\nleft O\nNew B-LOC\nYork I-LOC\n, O\nthen O\n\n" * 20
REVIEWS = [("Good room, really!", "pos"), ("Bad food.", "neg")]
TREE = "1\tto\t_\tADP\tIN\t_\t0\t_\t_\t_\n2\tOslo\t_\tPROPN\tNNP\t_\t0\t_\t_\tname=B-LOC\n\n"


@pytest.fixture(scope="module")
def tagger(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tagger")
    (folder / "places").write_text(PLACES)
    assert main(list(map(str, ["train", folder / "places", "-o", folder / "model", *SMALL]))) == 0
    return folder / "model"


def test_train_shows_what_it_understood(run):
    shown = run("train", "word\ttag\n" + PLACES.replace(" ", "\t"), "-o", "model", *SMALL).out
    layout = "columns; a header on line 1; words in 'word'; labels in 'tag'; BIO tags"
    assert f"layout: {layout}\nexample: to/O Oslo/B-LOC ./O\n" in shown


@pytest.mark.parametrize(
    ("top", "row", "given", "written"),
    [
        (
            "id\ttext\tlabel\n",
            "7\t{}\t{}\n",
            "1\tgood room\n2\tbad food\n",
            "1\tgood room\tpos\n2\tbad food\tneg\n",
        ),
        ("label;text\n", "{1};{0}\n", 'Text,n\n"bad, bad",1\n', 'Text,n,label\n"bad, bad",1,neg\n'),
        (
            "",
            '{{"text": "{}", "label": "{}"}}\n',
            '{"text": "bad"}\n',
            '{"text": "bad", "label": "neg"}\n',
        ),
        ("", "__label__{1} {0}\n", "__label__x Bad food!\n", "__label__neg Bad food!\n"),
    ],
)
def test_a_table_trains_a_classifier(top, row, given, written, run):
    corpus = top + "".join(row.format(*pair) for pair in REVIEWS * 20)
    report = json.loads(run("train", corpus, "-o", "model", "--json", "--dev", 0.2, *SMALL).out)
    assert (report["kind"], report["dev_score"]) == ("classifier", 1)
    assert report["example"] == "'Good room, really!' -> 'pos'"
    assert run("tag", "model", given) == (written, "")
    assert json.loads(run("evaluate", "model", corpus, "--json").out)["macro_f1"] == 1


def test_integer_labels_and_sets_of_labels(run):
    records = '{"text": "good room", "label": 1}\n{"text": "bad food", "label": 0}\n' * 20
    run("train", records, "-o", "model", *SMALL)
    assert json.loads(run("tag", "model", records, "--json").out.splitlines()[0])["label"] == 1
    assert "accuracy 100.00% of 1" in run("evaluate", "model", "text,label\nbad food,0\n").out
    sets = "__label__a __label__b good room\n__label__c bad food\n" * 40
    run("train", sets, "-o", "model", *SMALL)
    assert run("tag", "model", sets).out == sets
    assert run("tag", "model", "good room\n").out == "a,b\tgood room\n"


@pytest.mark.parametrize(("column", "erased"), [("xpos", "NNP"), ("misc:name", "name=B-LOC")])
def test_a_model_keeps_to_its_column(column, erased, run):
    run("train", TREE * 40, "--column", column, "-o", "model", *SMALL)
    assert run("tag", "model", TREE.replace(erased, "_")).out == TREE
    assert "accuracy 100.00%" in run("evaluate", "model", TREE).out
    assert "into FORM" in run("tag", "model", TREE, "--column", "form", status=1).err


def test_plain_types_have_spans_given_outside(run):
    plain = PLACES.replace("B-", "").replace("I-", "").replace(" O\n", " NONE\n")
    run("train", plain, "--outside", "NONE", "-o", "model", *SMALL)
    assert "span F1 100.00%" in run("evaluate", "model", plain).out


def test_extract(tagger, run):
    lines = ["😀 we left New York, then to Oslo.", "", "a\u2028 to Oslo"]
    records = list(map(json.loads, run("extract", tagger, "\n".join(lines)).out.splitlines()))
    assert [record["text"] for record in records] == lines
    found = [(e["start"], e["end"], e["text"]) for e in records[0]["entities"] if e["start"]]
    assert found == [(10, 18, "New York"), (28, 32, "Oslo")] and records[1]["entities"] == []
    table = run("extract", tagger, "id,text\n1,to Oslo.\n", suffix=".csv").out
    assert json.loads(table)["text"] == "to Oslo."


def test_a_tagger_gives_raw_rows_their_entities(tagger, run):
    (row,) = csv.DictReader(io.StringIO(run("tag", tagger, "id,text\n1,to Oslo.\n").out))
    record = json.loads(run("tag", tagger, '{"text": "to Oslo."}\n').out)
    assert json.loads(row["label"]) == record["spans"]
    assert [(span["start"], span["end"]) for span in record["spans"]] == [(3, 7)]


def test_tag_says_when_text_needs_splitting(tagger, run):
    assert "'Oslo.' is taken as one word" in run("tag", tagger, "we left to Oslo.\n").err


@pytest.mark.filterwarnings("default")
def test_a_warning_takes_one_line(run):
    shown = run("train", PLACES + "a 0\n", "-o", "model", *SMALL).err
    assert shown.count("\n") == 1 and "warning: file1.txt: line 221: the label '0'" in shown


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["train", "".join(f"a b{i}\n" for i in range(30)), "-o", "new"], "label is different"),
        (["train", "text,mood,shop\na b,x,p\nc d,x,p\n", "-o", "new"], "--column"),
        (["train", PLACES, "-o", "new", "--checkpoint", "new"], "overwrite"),
        (["train", PLACES, "-o", "new", "--freeze"], "needs pretrained"),
        (["embed", "{tagger}", "a\n", "-o", "new"], "of kind embedder, got tagger"),
        (["tag", "./absent/model", "a\n"], "absent/model"),
    ],
)
def test_refusals(arguments, complaint, tagger, run, tmp_path):
    shown = run(*(part.format(tagger=tagger) for part in arguments), status=1).err
    assert complaint in shown and shown.count("\n") == 1 and not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("format", "sent", "expected"),
    [
        ("columns", b"to\nOslo\n\n", b"to\tO\nOslo\tB-LOC\n"),
        ("conllu", TREE.encode(), b"1\tto\t_\tO"),
        ("jsonl", b'{"tokens": ["to"]}\n', b'{"tokens": ["to"], "labels": ["O"]}\n'),
    ],
)
def test_tag_answers_each_finished_sentence_of_a_pipe(format, sent, expected, tagger):
    command = [sys.executable, "-m", "sequenceprocessing", "tag", tagger, "--batch-size", "1"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*command, "--format", format], **pipes) as process:
        process.stdin.write(sent)
        process.stdin.flush()
        assert process.stdout.read(len(expected)) == expected
        process.communicate()


def test_an_interrupted_run_goes_on_from_its_checkpoint(run, tmp_path, monkeypatch):
    run("train", PLACES, "-o", "whole", *SMALL)
    command = ["train", PLACES, "-o", "resumed", "--checkpoint", "run", *SMALL]
    fit = sp.Tagger.fit
    epochs = []

    def interrupt(epoch):
        epochs.append(epoch)
        if len(epochs) == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(sp.Tagger, "fit", lambda *a, **k: fit(*a, **k, callback=interrupt))
    run(*command, status=130)
    assert not (tmp_path / "resumed").exists()
    run(*command)
    assert len(epochs) <= 7
    whole, resumed = (sp.Tagger.load(name).state_dict() for name in ("whole", "resumed"))
    assert all(np.array_equal(whole[name], resumed[name]) for name in whole)


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("encoder")
    tiny_checkpoints.write(folder)
    return folder


def test_embed_has_a_row_for_each_line(encoder, run):
    texts = ["the room was good", "", "we left oslo"] * 3
    run("embed", encoder, "\n".join(texts), "-o", "v.npy", "--batch-size", 4, "--normalize")
    assert np.array_equal(np.load("v.npy"), sp.Embedder(encoder).encode(texts, normalize=True))
    run("embed", encoder, "the room\n" * 9 + "\0", "-o", "v.npy", status=1)
    assert len(np.load("v.npy")) == 9
    assert "kind: embedder" in run("info", encoder, "--precision", "int8").out


@pytest.mark.heavy
def test_embed_takes_flat_memory(encoder, run, tmp_path):
    peaks = []
    for count in (1, 1000, 20_000):
        (tmp_path / "texts").write_text("bad\n" * count)
        tracemalloc.start()
        run("embed", encoder, "texts", "-o", "v.npy", "--batch-size", 500)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    vectors = np.load("v.npy")
    assert len(vectors) == 20_000 and peaks[2] < peaks[1] + vectors.nbytes / 4


@pytest.mark.parametrize("options", [[], ["--freeze"]])
def test_train_on_a_pretrained_encoder(options, encoder, run):
    run("train", PLACES, "--pretrained", encoder, "--epochs", 1, "-o", "model", *options)
    assert sp.Tagger.load("model").get_params()["freeze"] == bool(options)
    assert run("tag", "model", "we left Oslo\n", "--precision", "int8").out.count("/") == 3


def test_a_folder_serves_as_a_model(run, tmp_path):
    tiny_checkpoints.write(tmp_path / "ner", head=tiny_checkpoints.TOKENS)
    labels = json.loads(run("tag", "ner", "we left Oslo\n", "--json").out)["labels"]
    assert run("tag", "ner", "\nwe\n\n", "--format", "text").out.split("\n")[::2] == ["", ""]
    assert [labels] == sp.Tagger.from_pretrained("ner").predict([["we", "left", "Oslo"]])


ROWS = [
    ("a.csv", "title,text\na,x\n,\nc,y\n", ["x", "", "y"]),
    ("a.csv", "title,text\na,x\nb,\n,\n\nc,y\nd,z\n", ["x", "", "", "y", "z"]),
    ("a.tsv", "title\ttext\n\t\na\tx\nc\ty\n", ["", "x", "y"]),
    ("a.csv", "text\nx\n\ny\nz\n", ["x", "", "y", "z"]),
    ("a.csv", "text\nx\ry\nz\n", ["x\ry", "z"]),
    ("a.csv", "id,text\n1,to x\ry\n2,to z\r3,to w\n", ["to x\ry", "to z", "to w"]),
    ("a.csv", 'id,text\r1,"x\ny"\r2,z\r', ["x\ny", "z"]),
    ("a.txt", "to x\ry or z\n\nz\n", ["to x\ry or z", "", "z"]),
    ("a.txt", "to x\ry or z\r", ["to x", "y or z"]),
    ("a.txt", "to x\r\r\ny or z\r\r\n", ["to x", "y or z"]),
    ("a.jsonl", '{"text": "x"}\n{"text": null}\n{"text": "y", "answer": "reject"}', ["x", "", "y"]),
    ("a.json", '["x", "", "y"]', ["x", "", "y"]),
    ("a.csv.gz", "title,text\na,x\n,\nc,y\n", ["x", "", "y"]),
    ("a.txt.gz", "to x\n\ny or z\n", ["to x", "", "y or z"]),
    ("a.parquet", None, ["x", "", "y"]),
    ("a.xlsx", None, ["x", "", "y"]),
]


@pytest.fixture(params=ROWS, ids=lambda row: f"{row[0]} {row[1]!r}")
def rows(request, tmp_path):
    """A file's name, and the text of each of its rows."""
    name, text, texts = request.param
    if text is None:
        pytest.importorskip("openpyxl" if name == "a.xlsx" else "pyarrow")
        frame = pytest.importorskip("pandas").DataFrame({"text": ["x", None, "y"]})
        (frame.to_excel if name == "a.xlsx" else frame.to_parquet)(tmp_path / name, index=False)
    else:
        pack = gzip.compress if name.endswith(".gz") else bytes
        (tmp_path / name).write_bytes(pack(text.encode()))
    return name, texts


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    path = tmp_path_factory.mktemp("classifier") / "model"
    sp.Classifier(encoder="bag").fit(["good room", "bad food"] * 20, ["=1+1", "-1"] * 20).save(path)
    return path


def test_each_row_has_its_entities_and_its_label(rows, tagger, classifier, run):
    name, texts = rows
    found = map(json.loads, run("extract", tagger, name).out.splitlines())
    assert [record["text"] for record in found] == texts
    for model in (classifier, tagger):
        found = map(json.loads, run("tag", model, name, "--json").out.splitlines())
        words = [own["words"] if "words" in own else own["text"].split() for own in found]
        assert words == [text.split() for text in texts]


def test_each_row_has_its_vector(rows, encoder, run):
    name, texts = rows
    run("embed", encoder, name, "-o", "v.npy")
    assert np.array_equal(np.load("v.npy"), sp.Embedder(encoder).encode(texts))


def test_a_blank_row_is_written_back_as_wide_as_the_others(tagger, run):
    for mark in ",\t":
        written = run("tag", tagger, "id,n,text\n1,1,we left\n,\n,,\n".replace(",", mark)).out
        found = list(csv.reader(io.StringIO(written), delimiter=mark))
        assert found[2:] == [["", "", "", "[]"]] * 2


def test_a_row_that_may_be_a_title_is_named(tagger, run):
    shown = run("extract", tagger, "1,\n2,we left\n3,to Oslo\n", suffix=".csv").err
    assert "line 1: taken for a title" in shown


def test_extract_keeps_the_other_fields(tagger, run):
    given = {"id": 7, "body": "we left", "entities": ["gold"], "meta": {"a": None}}
    record = json.loads(run("extract", tagger, json.dumps(given) + "\n", suffix=".jsonl").out)
    assert record == {**given, "given_entities": ["gold"], "text": "we left", "entities": []}
    record = json.loads(run("extract", tagger, "id,text,id\n007,we left,8\n", suffix=".csv").out)
    assert record == {"id": "007", "text": "we left", "id2": "8", "entities": []}


def test_extract_passes_on_lines(tagger, run, monkeypatch):
    asked = []
    monkeypatch.setattr(sp.Tagger, "extract", lambda _, texts, **given: asked.append(given) or [[]])
    run("extract", tagger, "a\n")
    run("extract", tagger, "a\n", "--lines")
    assert asked == [{"lines": False}, {"lines": True}]


def test_a_label_is_no_formula(classifier, run, tmp_path):
    written = run("tag", classifier, "text,sum\ngood room,=2+2\nbad food,=3\n").out
    assert written == "text,sum,label\ngood room,=2+2,'=1+1\nbad food,=3,-1\n"
    (tmp_path / "written").write_text(written)
    assert [sentence.label for sentence in sp.read_corpus("written")] == ["=1+1", "-1"]


def test_the_text_of_a_workbook_is_no_formula(classifier, run):
    book = pytest.importorskip("openpyxl").Workbook()
    book.active.append(["text", "n"])
    book.active.append(["@bad food", -3])
    book.save("a.xlsx")
    assert run("tag", classifier, "a.xlsx").out == "text,n,label\n'@bad food,-3,-1\n"


def test_the_options_for_labels(run):
    numbered = PLACES.replace(" O\n", " 0\n").replace("B-LOC", "1").replace("I-LOC", "2")
    names = ["--label-names", "O,B-LOC,I-LOC"]
    assert "to/O Oslo/B-LOC" in run("train", numbered, "-o", "model", *names, *SMALL).out
    spans = json.dumps({"text": "🎉 to Oslo.", "label": [[6, 10, "LOC"], [3, 10, "X"]]}) + "\n"
    options = ["--offsets", "utf-16", "--nested", "inner", "--json"]
    scores = json.loads(run("evaluate", "model", spans, *options).out)
    assert scores["by_label"]["LOC"]["recall"] == 1


def test_a_table_may_come_down_a_pipe(tagger):
    data = pytest.importorskip("pandas").DataFrame({"text": ["we left"]}).to_parquet()
    command = [sys.executable, "-m", "sequenceprocessing", "extract", tagger]
    written = subprocess.run(command, input=data, capture_output=True, check=True).stdout
    assert json.loads(written) == {"text": "we left", "entities": []}


@posix
def test_sigterm_leaves_no_partial_file(encoder, tmp_path):
    command = [sys.executable, "-m", "sequenceprocessing", "embed", encoder, "--batch-size", "1"]
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*command, "-o", tmp_path / "v.npy"], **pipes) as process:
        process.stdin.write(b"the room\n" * 10_000)  # more than a pipe holds, so it has begun
        process.stdin.flush()
        assert list(tmp_path.glob(".*.tmp"))
        process.send_signal(signal.SIGTERM)
        assert (process.wait(), process.stderr.read()) == (
            143,
            b"sequenceprocessing: interrupted\n",
        )
    assert not list(tmp_path.iterdir())
