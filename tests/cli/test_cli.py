"""The command line, run as a user runs it."""

import json
import re
import subprocess
import sys

import pytest
from support import corpus, python

import sequenceprocessing as sp
from sequenceprocessing._cli.demo import generate

SMALL = ["--embedding-dim", 32, "--hidden-size", 24, "--batch-size", 8]


def run(*arguments, **options):
    return python("-m", "sequenceprocessing", *arguments, **options)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, sentences = tmp_path_factory.mktemp("cli"), generate(300)
    (folder / "words.txt").write_text(
        "\n".join(
            "".join(f"{w} {label}\n" for w, label in zip(s.words, s.labels)) for s in sentences
        )
    )
    (folder / "whole.txt").write_text(
        "".join(
            "\n".join(["<S> " + ("stop" if "via" in s.words else "direct"), *s.words, "</S>\n"])
            for s in sentences
        )
    )
    for name, kind in (("words", "tagger"), ("whole", "classifier")):
        path = folder / f"{name}.txt"
        report = json.loads(
            run("train", path, "--dev", path, "--output", folder / kind, "--json", *SMALL).stdout
        )
        assert report["kind"] == kind and report["dev_score"] > 0.95
    return folder


def test_evaluate_and_info(files):
    scores = json.loads(
        run(
            "evaluate", files / "tagger", "-", "--json", stdin=(files / "words.txt").read_text()
        ).stdout
    )
    assert (
        scores
        == sp.Tagger.load(files / "tagger").evaluate(sp.read_corpus(files / "words.txt")).to_dict()
    )
    assert "by conlleval rules" in run("evaluate", files / "tagger", files / "words.txt").stdout
    assert json.loads(run("info", files / "classifier", "--json").stdout)["classes"] == [
        "direct",
        "stop",
    ]
    assert "threads: 3" in run("info", SEQUENCEPROCESSING_NUM_THREADS="3").stdout


@pytest.mark.parametrize(
    ("model", "given", "written"),
    [
        (
            "tagger",
            "list trains to oslo\n\nlist trains via lima\n",
            "list/O trains/O to/O oslo/B-destination\n\nlist/O trains/O via/O lima/B-stop\n",
        ),
        (
            "tagger",
            "<S>\ntrains\nto\noslo\n</S>\n",
            "<S>\ntrains O\nto O\noslo B-destination\n</S>\n",
        ),
        ("tagger", "trains X\nto X\noslo X\n", "trains X O\nto X O\noslo X B-destination\n"),
        ("tagger", "", ""),
        ("classifier", "list trains via lima\n", "stop\tlist trains via lima\n"),
        ("classifier", "<S>\nvia\nlima\n</S>\n", "<S> stop\nvia\nlima\n</S>\n"),
    ],
)
def test_tag_writes_the_format_that_it_read(model, given, written, files):
    result = run("tag", files / model, stdin=given)
    assert (result.stdout, result.stderr) == (written, "")


def test_tag_as_json(files):
    record = json.loads(
        run(
            "tag", files / "tagger", "--json", stdin="café trains to oslo", PYTHONIOENCODING="ascii"
        ).stdout
    )
    assert record["words"][0] == "café" and len(record["confidences"]) == 4
    assert {"label": "destination", "start": 3, "end": 4} in record["spans"]


def test_tag_answers_before_its_input_ends_and_stops_quietly(files):
    command = [
        sys.executable,
        "-m",
        "sequenceprocessing",
        "tag",
        files / "tagger",
        "--format",
        "text",
        "--batch-size",
        "1",
    ]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0
    ) as process:
        process.stdin.write(b"trains to oslo\n")
        assert process.stdout.readline().endswith(b"oslo/B-destination\n")
        process.stdout.close()
        process.stdin.write(b"more\n"), process.stdin.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_resume(files):
    run(
        "train",
        files / "words.txt",
        "--resume",
        files / "tagger",
        "-o",
        files / "later",
        "--epochs",
        1,
    )
    assert sp.Tagger.load(files / "later").get_params()["hidden_size"] == 24


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (
            "train {0}/words.txt --output {0}/absent/model --epochs 99999999",
            "absent/model: No such file",
        ),
        ("train {0}/words.txt --output {0}/words.txt", "overwrite"),
        ("train {0}/absent --output {0}/new", "absent: No such file"),
        ("train {0}/words.txt --format text --output {0}/new", "no labels"),
        ("train {0}/words.txt", "--output"),
        ("evaluate {0}/words.txt {0}/words.txt", "words.txt: not a model"),
        ("evaluate {0}/tagger {0}/whole.txt", "whole.txt: line 1"),
        ("tag {0}/tagger {0}/tagger", "tagger: line 1"),
        ("info --threads 0", "at least 1"),
        ("demo {0}/whole.txt", "a label for each word"),
    ],
)
def test_errors_take_one_line(arguments, complaint, files):
    result = run(*(part.format(files) for part in arguments.split()), check=False)
    assert result.returncode and complaint in result.stderr and result.stderr.count("\n") == 1
    assert not (files / "new").exists()


@pytest.mark.heavy
@pytest.mark.parametrize("name", [None, "slot-atis-en-train.txt"])
def test_demo(name):
    output = run("demo", *([corpus(name)] if name else [])).stdout
    accuracy, baseline = map(float, re.findall(r"([\d.]+)%", output))
    assert accuracy > 95 > 90 > baseline and ("generated" in output) == (name is None)
