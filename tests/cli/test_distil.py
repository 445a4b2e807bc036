"""`sequenceprocessing distil`."""

import json

import numpy as np
import pytest
import tiny_checkpoints as tiny

import sequenceprocessing as sp

TEXTS = [" ".join(own) for own in np.random.default_rng(0).choice(tiny.WORDS, (60, 4))]
LINES = "\n".join(TEXTS)


@pytest.fixture
def teacher(tmp_path):
    return tiny.write(tmp_path / "teacher", "bert", tiny.TEXTS, ["a", "b"])


@pytest.mark.filterwarnings("default")
@pytest.mark.parametrize("student", [None, 1, "teacher"])
def test_it_writes_what_the_function_gives(run, teacher, student):
    options = ["--student", student] if student else []
    output = run("distil", teacher, LINES, "-o", "small", "--epochs", 1, "--json", *options)
    assert "are few to learn from" in output.err
    student = sp.Classifier(pretrained=teacher) if student == "teacher" else student
    with pytest.warns(UserWarning, match="are few|agrees"):
        expected = sp.distil(sp.Classifier.from_pretrained(teacher), TEXTS, student, epochs=1)
    found = sp.Classifier.load("small").predict_proba(TEXTS)
    np.testing.assert_array_equal(found, expected.predict_proba(TEXTS))
    assert json.loads(output.out)["agreement"] == round(expected.distillation_.agreement, 4)


@pytest.mark.filterwarnings("default")
def test_tables_of_pairs_and_gold_data(run, teacher):
    pairs = "text,text_pair\n" + "".join(f"{own},we left\n" for own in TEXTS)
    gold = "text,text_pair,label\ngood room,we left,a\nbad room,we left,b\n"
    options = ["--text-column", 0, "--pair-column", 1, "--dev", gold, "--epochs", 1, "--json"]
    facts = json.loads(run("distil", teacher, pairs, "-o", "small", *options, suffix=".csv").out)
    assert (facts["tested"], facts["trained_on"]) == (2, len(set(TEXTS)))
    assert sp.Classifier.load("small").reads_pairs_


def test_it_overwrites_none_of_its_inputs(run, tmp_path):
    (tmp_path / "texts.txt").write_text(LINES)
    assert "would overwrite" in run("distil", "model", "texts.txt", "-o", "texts.txt", status=1).err
    assert (tmp_path / "texts.txt").read_text() == LINES
