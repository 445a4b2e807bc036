"""The training loop: weights, stopping, resuming, and batches that must be cut."""

import shutil

import numpy as np
import pytest
from support import ROOT, assert_close

import sequenceprocessing as sp
from sequenceprocessing._cli.demo import generate
from sequenceprocessing._models.network.network import cuts
from sequenceprocessing._models.scratch.backbone import Scratch

QUICK = {"embedding_dim": 16, "hidden_size": 12, "epochs": 4, "batch_size": 8}
SENTENCES = generate(80)


@pytest.fixture
def change_recipe(monkeypatch):
    usual = Scratch.recipe

    def change(**changes):
        monkeypatch.setattr(
            Scratch, "recipe", lambda *given, **more: usual(*given, **more)._replace(**changes)
        )

    return change


@pytest.mark.parametrize(
    ("settings", "options", "expected"),
    [
        ({}, {}, 0.25),
        ({"class_weight": "balanced"}, {}, 0.5),
        ({"class_weight": {"b": 9}}, {}, 0.75),
        ({}, {"sample_weight": [1, 1, 1, 9] * 8}, 0.75),
        ({"class_weight": {"b": 3}}, {"sample_weight": [2, 0, 0, 2] * 8}, 0.75),
    ],
)
@pytest.mark.parametrize("task", ["word", "text", "several"])
def test_weights_set_the_odds(task, settings, options, expected):
    """One input has the label b once in four times, so its probability is b's share of weight."""
    labels = ["a", "a", "a", "b"] * 8
    kind = sp.Tagger if task == "word" else sp.Classifier
    model = kind(dropout=0, **QUICK, **settings)
    y = labels if task == "text" else [[label] for label in labels]
    model.fit([["x"]] * 32, y, epochs=120, batch_size=32, **options)
    assert abs(np.ravel(model.predict_proba([["x"]]))[1] - expected) < 0.02


@pytest.mark.parametrize(
    ("settings", "options", "complaint"),
    [
        ({"class_weight": {"B-typo": 2}}, {}, "'B-typo' is not among"),
        ({"patience": 2}, {}, "needs dev data"),
        ({"outside": "NONE"}, {}, "no word has the label 'NONE'"),
        ({}, {"sample_weight": [1, 2]}, "expected 80 weights"),
        ({}, {"sample_weight": [-1] * 80}, "none negative"),
        ({}, {"dev": 1.5}, "between 0 and 1"),
        ({}, {"callback": 3}, "expected a function"),
    ],
)
def test_mistakes(settings, options, complaint):
    with pytest.raises((TypeError, ValueError), match=complaint):
        sp.Tagger(**QUICK, **settings).fit(SENTENCES, **options)


def test_a_rash_learning_rate_is_reported():
    with pytest.warns(UserWarning, match="learning_rate=100 is far above the usual 0.005"):
        sp.Tagger(learning_rate=100, **QUICK).fit(SENTENCES, epochs=1)


@pytest.mark.filterwarnings("ignore:learning_rate")
def test_divergence_is_an_error():
    with pytest.raises(sp.DivergenceError, match="diverged in epoch 1; lower learning_rate"):
        sp.Tagger("transformer", learning_rate=1e30, **QUICK).fit(SENTENCES)


def test_a_share_is_held_out_of_each_label():
    texts = [f"{label}{i}" for label in "ab" for i in range(50)]
    model = sp.Classifier(**QUICK).fit(texts, [text[0] for text in texts], dev=0.1)
    assert (
        sorted(word[0] for word in model._fields()["vocabulary"]["words"])
        == ["a"] * 45 + ["b"] * 45
    )
    assert model.history_[-1].dev_score == 1


def test_patience_and_a_callback_stop_training():
    seen = []
    tagger = sp.Tagger(patience=2, learning_rate=0, **QUICK)
    tagger.fit(SENTENCES, dev=0.2, epochs=50, callback=seen.append)
    assert len(seen) == 3 and seen == tagger.history_
    tagger = sp.Tagger(**QUICK).fit(SENTENCES, epochs=50, callback=lambda epoch: epoch.loss < 0.5)
    assert tagger.history_[-1].loss < 0.5 <= tagger.history_[-2].loss


def test_the_history_and_the_column_are_saved(tmp_path):
    rows = "1\tdogs\t_\tNOUN\tNNS\t_\t_\t_\t_\t_\n2\tbark\t_\tVERB\tVBP\t_\t_\t_\t_\t_\n\n"
    (tmp_path / "train.conllu").write_text(rows * 9)
    corpus = sp.read_corpus(tmp_path / "train.conllu", column="xpos")
    tagger = sp.Tagger(class_weight={"NNS": 2}, **QUICK).fit(corpus, dev=0.2)
    tagger.save(tmp_path / "model")
    loaded = sp.Tagger.load(tmp_path / "model")
    assert [epoch[:2] for epoch in loaded.history_] == [epoch[:2] for epoch in tagger.history_]
    assert loaded.history_ == tagger.history_ and len(loaded.history_) == 4
    assert loaded.get_params() == tagger.get_params()
    assert loaded.column_ == "xpos"


@pytest.mark.parametrize("frozen", [False, True])
def test_an_interrupted_run_resumes_bit_for_bit(frozen, monkeypatch, tmp_path):
    if frozen:
        freeze(monkeypatch)
    seen = []

    def interrupt(epoch):
        seen.append(epoch)
        if len(seen) == 2:
            raise KeyboardInterrupt

    options = {"dev": 0.2, "checkpoint": tmp_path / "run", "callback": interrupt}
    with pytest.raises(KeyboardInterrupt):
        sp.Tagger(**QUICK).fit(SENTENCES, **options)
    resumed = sp.Tagger(**QUICK).fit(SENTENCES, **options)
    whole = sp.Tagger(**QUICK).fit(SENTENCES, dev=0.2)
    assert seen == resumed.history_ == whole.history_
    assert_close(resumed.state_dict(), whole.state_dict(), 0)
    assert_close(sp.Tagger(**QUICK).fit(SENTENCES, **options).state_dict(), whole.state_dict(), 0)


def test_another_runs_checkpoint_and_other_files_are_left_alone(tmp_path):
    sp.Tagger(**QUICK).fit(SENTENCES, checkpoint=tmp_path / "run").save(tmp_path / "model")
    before = (tmp_path / "run").read_bytes()
    for settings, data in (
        ({"seed": 1}, SENTENCES),
        ({"dropout": 0.1}, SENTENCES),
        ({"learning_rate": 0.02}, SENTENCES),
        ({}, SENTENCES[::-1]),
    ):
        with pytest.raises(ValueError, match="other data or settings"):
            sp.Tagger(**QUICK, **settings).fit(data, checkpoint=tmp_path / "run")
    with pytest.raises(ValueError, match="expected a training run, got a tagger"):
        sp.Tagger(**QUICK).fit(SENTENCES, checkpoint=tmp_path / "model")
    assert (tmp_path / "run").read_bytes() == before


def test_cuts_keep_within_the_budget(rng):
    examples = [range(length) for length in rng.integers(0, 30, 500)]
    pieces = [examples[cut] for cut in cuts(examples, 20)]
    assert [example for piece in pieces for example in piece] == examples
    assert all(len(piece) == 1 or sum(map(len, piece)) <= 20 for piece in pieces)


@pytest.mark.parametrize("changes", [{"step_tokens": 25}, {"long_steps": True}])
def test_a_batch_that_is_cut_or_sent_to_a_thread_trains_alike(changes, change_recipe):
    def trained(**more):
        change_recipe(optimizer=sp.SGD, **more)
        tagger = sp.Tagger(dropout=0, learning_rate=0.15, **QUICK)
        return tagger.fit(SENTENCES, sample_weight=np.arange(80), precision="float32")

    whole, changed = trained(), trained(**changes)
    assert_close(changed.state_dict(), whole.state_dict(), 1e-5)
    assert changed.history_[-1].loss == pytest.approx(whole.history_[-1].loss, 1e-5)


def test_the_head_may_learn_at_a_rate_of_its_own(change_recipe):
    def trained(learning_rate, head_rate):
        change_recipe(optimizer=sp.SGD, head_rate=head_rate)
        tagger = sp.Tagger(learning_rate=learning_rate, **QUICK)
        return tagger.fit(SENTENCES, epochs=1, batch_size=80).state_dict()

    slow, fast = trained(0.02, 1), trained(0.08, 1)
    expected = {name: (fast if name.startswith(("output", "crf")) else slow)[name] for name in slow}
    assert_close(trained(0.02, 4), expected, 1e-7)


def freeze(monkeypatch):
    """The setting is for pretrained encoders, but the loop can freeze any."""
    from sequenceprocessing._models.training import fit

    usual = fit._adjusted
    monkeypatch.setattr(fit, "_adjusted", lambda *given: usual(*given)._replace(frozen=True))


@pytest.mark.parametrize("kind", [sp.Tagger, sp.Classifier])
def test_a_frozen_encoder_stays_as_it_was(kind, monkeypatch):
    X = [sentence.words for sentence in SENTENCES]
    y = [s.labels if kind is sp.Tagger else "via" in s.words for s in SENTENCES]
    first = kind(learning_rate=0, **QUICK).fit(X, y, epochs=1).state_dict()
    freeze(monkeypatch)
    model = kind(learning_rate=0.1, **QUICK).fit(X, y, dev=(X, y), epochs=9)
    changed = {name for name, array in model.state_dict().items() if (array != first[name]).any()}
    tables = {"crf.transitions", "crf.start", "crf.end"}
    more = tables if kind is sp.Tagger else {"bag.output.weight", "bag.output.bias"}
    assert changed == {"output.weight", "output.bias", *more}
    assert model.score(X, y) == max(epoch.dev_score for epoch in model.history_) > 0.1


def test_a_run_that_an_earlier_release_saved_goes_on(tmp_path):
    def fitted(sentences, **options):
        tagger = sp.Tagger(embedding_dim=4, hidden_size=3, features="word", epochs=3, batch_size=8)
        return tagger.fit(sentences, dev=0.2, **options)

    run = shutil.copy(ROOT / "tests/fixtures/version2/training-run.safetensors", tmp_path)
    with pytest.raises(ValueError, match="other data or settings"):
        fitted(generate(40)[::-1], checkpoint=run)
    epochs = []
    resumed = fitted(generate(40), checkpoint=run, callback=epochs.append)
    assert len(epochs) == 2
    assert_close(resumed.state_dict(), fitted(generate(40)).state_dict(), 1e-4)
