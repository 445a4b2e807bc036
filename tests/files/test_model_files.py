"""The file format: a promise to every later release."""

import json
import os

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from support import ROOT, assert_close, posix

import sequenceprocessing as sp
from sequenceprocessing._files import container

KEPT = ROOT / "tests" / "fixtures" / "version1"
MODEL = KEPT / "tagger-lstm.safetensors"
RECORDED = json.loads((KEPT / "predictions.json").read_text("utf-8"))
SECOND = ROOT / "tests" / "fixtures" / "version2"
RECORDED_SECOND = json.loads((SECOND / "predictions.json").read_text("utf-8"))


@pytest.mark.parametrize("name", RECORDED["models"])
def test_version_1_models_keep_their_predictions(name):
    model, expected = (
        getattr(sp, name.split("-")[0].title()).load(KEPT / f"{name}.safetensors"),
        RECORDED["models"][name],
    )
    assert model.predict(RECORDED["sentences"]) == expected["labels"]
    assert_close(
        list(model.predict_proba(RECORDED["sentences"])),
        [np.array(rows) for rows in expected["probabilities"]],
        1e-5,
    )


@pytest.mark.parametrize("name", RECORDED_SECOND["models"])
def test_version_2_models_keep_their_predictions(name):
    model = getattr(sp, name.split("-")[0].title()).load(SECOND / f"{name}.safetensors")
    expected = RECORDED_SECOND["models"][name]
    sentences = RECORDED_SECOND["sentences"]
    assert metadata_of(SECOND / f"{name}.safetensors")["format_version"] == "2"
    assert repr(model.predict(sentences)) == repr(expected["labels"])
    probabilities = [np.array(rows) for rows in expected["probabilities"]]
    assert_close(list(model.predict_proba(sentences)), probabilities, 1e-5)
    assert (len(model.history_), model.column_) == (expected["epochs"], expected["column"])
    if model.kind == "tagger":
        found = [list(entity[:4]) for entity in model.extract(RECORDED_SECOND["text"])]
    else:
        found = model.predict([RECORDED_SECOND["text"]])
    assert found == expected["from_text"]


@pytest.mark.parametrize(
    "name", ["tagger-bilou", "classifier-several", "tagger-characters-crf", "classifier-ngrams"]
)
def test_fuzzed_fields_of_version_2_load_or_are_refused(name, tmp_path):
    kind = name.split("-")[0]
    load = getattr(sp, kind.title()).load
    with container.read(SECOND / f"{name}.safetensors", kind) as (_, fields, deferred):
        tensors = {name: tensor.fetch() for name, tensor in deferred.items()}
    values = (None, -1, 0.5, True, "", [], [1], ["BIO", []], [[]], [{}], {}, {"joins": 1})
    refused = 0
    for key in fields:
        for value in values:
            container.write(tmp_path / "model", kind, {**fields, key: value}, tensors, version=2)
            try:
                model = load(tmp_path / "model")
            except ValueError as error:
                refused += str(error).startswith(str(tmp_path / "model"))
            else:
                assert len(model.predict([["to", "oslo"]])) == 1
    assert refused > len(fields) * len(values) / 2


def test_a_version_1_checkpoint_keeps_its_next_step():
    g = sp.Graph("float64")
    program, optimizer = (
        g.compile(sp.Dropout(0.5)(g.parameter("w", np.zeros(8))) ** 2, training=True),
        sp.Adam(g),
    )
    sp.load_checkpoint(KEPT / "checkpoint.safetensors", g, optimizer)
    optimizer.step(program)
    assert_close(g.state_dict()["w"], np.array(RECORDED["checkpoint"]))


def metadata_of(path):
    with safe_open(str(path), "numpy") as file:
        return file.metadata()


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda data: b"", "cut short"),
        (lambda data: data[:-1], "cut short"),
        (lambda data: data[:100], "cut short"),
        (lambda data: data + b"x", "damaged"),
        (lambda data: data[:-1] + bytes([data[-1] ^ 1]), "checksum"),
        (lambda data: data.replace(b"oslo", b"rome"), "checksum"),
        (lambda data: data.replace(b'"format_version":"1"', b'"format_version":"4"'), "newer"),
        (lambda data: (2**60).to_bytes(8, "little") + data[8:], "damaged"),
        (lambda data: b"\x80\x04pickle", "not a model"),
    ],
)
def test_spoiled_files(spoil, complaint, tmp_path):
    (tmp_path / "spoiled").write_bytes(spoil(MODEL.read_bytes()))
    with pytest.raises(ValueError, match=f"spoiled: .*{complaint}"):
        sp.Tagger.load(tmp_path / "spoiled")


def test_other_files(tmp_path):
    save_file({"w": np.ones(1)}, str(tmp_path / "foreign"))
    for path, complaint in (
        (tmp_path / "foreign", "not one that"),
        (tmp_path, "not a regular file"),
        (KEPT / "checkpoint.safetensors", "got a checkpoint"),
    ):
        with pytest.raises(ValueError, match=complaint):
            sp.Tagger.load(path)
    with pytest.raises(FileNotFoundError, match="absent"):
        sp.Tagger.load(tmp_path / "absent")


def resealed(path, source, section, key, value):
    """A model with one field changed, and a checksum to match."""
    fields = {
        name: json.loads(metadata_of(source)[name])
        for name in ("settings", "vocabulary", "classes")
    }
    (fields[section] if section else fields)[key] = value
    container.write(path, "tagger", fields, load_file(str(source)))
    return path


@pytest.mark.parametrize("key", ["embedding_dim", "hidden_size", "num_layers"])
def test_huge_claims_are_refused_before_they_are_allocated(key, tmp_path):
    with pytest.raises(ValueError, match="claim more weights"):
        sp.Tagger.load(resealed(tmp_path / "model", MODEL, "settings", key, 10**9))


@pytest.mark.parametrize("source", [MODEL, KEPT / "tagger-transformer.safetensors"])
def test_fuzzed_metadata_loads_or_is_refused(source, tmp_path):
    keys = [(None, name) for name in ("settings", "vocabulary", "classes")] + [
        ("vocabulary", "words"),
        ("vocabulary", "buckets"),
    ]
    keys += [("settings", name) for name in [*sp.Tagger().get_params(), "unknown"]]
    refused = 0
    for section, key in keys:
        for value in (
            None,
            -1,
            0,
            3,
            10**12,
            10**400,
            0.5,
            float("nan"),
            True,
            "",
            "gru",
            [],
            [""],
            [1],
            {},
            [[]],
        ):
            try:
                model = sp.Tagger.load(resealed(tmp_path / "model", source, section, key, value))
            except ValueError as error:
                refused += str(error).startswith(str(tmp_path / "model"))
            else:
                assert len(model.predict([["to", "oslo"]])[0]) == 2
    assert refused > 200


@posix
def test_saving_keeps_a_link_and_a_mode_and_leaves_no_litter(tmp_path):
    model, real, link = sp.Tagger.load(MODEL), tmp_path / "real", tmp_path / "link"
    real.touch(0o640), link.symlink_to(real)
    mode = real.stat().st_mode
    model.save(link)
    assert (
        link.is_symlink()
        and real.stat().st_mode == mode
        and metadata_of(real) == metadata_of(MODEL)
    )
    for path in (tmp_path, tmp_path / "absent" / "model"):
        with pytest.raises(OSError, match=str(path)):
            model.save(path)
    assert sorted(os.listdir(tmp_path)) == ["link", "real"]
