"""Characters, the CRF, n-grams and calibration, each against a plain way to the same result."""

import itertools
import math
import pickle
from collections import Counter

import numpy as np
import pytest
from support import assert_close

import sequenceprocessing as sp
from sequenceprocessing._cli.demo import generate
from sequenceprocessing._models.scratch.backbone import epochs_for
from sequenceprocessing._models.scratch.characters import Characters
from sequenceprocessing._models.scratch.extractors import Batch
from sequenceprocessing._models.scratch.ngrams import Ngrams
from sequenceprocessing._models.settings import Settings
from sequenceprocessing._models.training import fit

SENTENCES = generate(200)
SMALL = {"embedding_dim": 16, "hidden_size": 12, "batch_size": 8}
TEXTS = ["great stay", "dirty room", "a lovely room", "awful stay"] * 10
LIKED = [1, 0, 1, 0] * 10


def test_a_word_is_spelled_once_and_a_long_one_by_its_ends():
    words = ["ab", "", "Ba", "ab", "e\u0301?\ud800", "a" * 12 + "?" * 999 + "b" * 12]
    inputs = Characters("abé", Settings()).inputs(Batch.of([words[:2], words[2:]]), None)
    assert inputs["spellings"].tolist() == [0, 1, 2, 0, 3, 4]
    assert inputs["word_lengths"].tolist() == [2, 0, 2, 3, 24]
    assert inputs["characters"].tolist() == [1, 2, 2, 1, 3, 0, 0, *[1] * 12, *[2] * 12]


def test_characters_see_what_affixes_cannot(rng):
    def draw(count):
        kinds = rng.choice(["x", "y"], count).tolist()
        ends = ["".join(own) for own in rng.choice(list("abcdef"), (count, 4))]
        return [[end + kind + end[::-1]] for end, kind in zip(ends, kinds)], [[k] for k in kinds]

    train = draw(150)
    test = draw(100)
    assert sp.Tagger(epochs=8, **SMALL).fit(*train).score(*test) > 0.95
    assert sp.Tagger(epochs=8, features="all", **SMALL).fit(*train).score(*test) < 0.7


def test_a_crf_gives_the_marginals_and_the_best_of_the_well_formed_paths():
    labels = [["B-a", "I-a", "O"], ["O", "B-b", "B-a"]]
    tagger = sp.Tagger(epochs=3, **SMALL).fit([["u", "v", "w"]] * 20, labels * 10)
    words = ["u", "w", "v", "u"]
    scores = tagger._fitted().gather([words], "scores")
    state = tagger.state_dict()
    assert abs(state["crf.transitions"]).max() > 0.01

    weights = {}
    for path in itertools.product(range(4), repeat=4):
        named = ["O", *(tagger.classes_[i] for i in path)]
        if all(b != "I-a" or a in ("B-a", "I-a") for a, b in zip(named, named[1:])):
            total = (
                scores[range(4), path].sum() + state["crf.transitions"][path[:-1], path[1:]].sum()
            )
            weights[path] = math.exp(
                total + state["crf.start"][path[0]] + state["crf.end"][path[-1]]
            )
    marginals = np.zeros((4, 4))
    for path, weight in weights.items():
        marginals[range(4), path] += weight / sum(weights.values())
    assert_close(tagger.predict_proba([words])[0], marginals, 1e-5)
    assert tagger.predict([words]) == [[tagger.classes_[i] for i in max(weights, key=weights.get)]]


@pytest.mark.parametrize(
    ("kind", "settings", "parts"),
    [
        (sp.Tagger, {}, "crf embedding encoder output spelling"),
        (sp.Tagger, {"crf": False}, "embedding encoder output spelling"),
        (sp.Tagger, {"features": "word"}, "embedding encoder output"),
        (sp.Tagger, {"features": "all", "crf": True}, "crf embedding encoder output"),
        (sp.Classifier, {}, "bag embedding encoder output spelling"),
        (sp.Classifier, {"features": "all"}, "embedding encoder output"),
        (sp.Classifier, {"features": "word", "ngrams": True}, "bag embedding encoder output"),
        (sp.Classifier, {"encoder": "bag"}, "bag output"),
    ],
)
def test_settings_choose_parts_that_survive_a_file(kind, settings, parts, tmp_path):
    data = [SENTENCES[:20]] if kind is sp.Tagger else [TEXTS, LIKED]
    model = kind(epochs=1, **SMALL, **settings).fit(*data)
    assert {name.split(".")[0] for name in model.state_dict()} == set(parts.split())
    model.save(tmp_path / "model")
    sentences = [["to", "Oslo"], [], ["", "great", "\ud800"]]
    expected = list(model.predict_proba(sentences))
    for copy in (kind.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_close(list(copy.predict_proba(sentences)), expected, 0)
    assert_close([model.predict_proba([own])[0] for own in sentences], expected, 1e-6)


@pytest.mark.parametrize(
    ("mistake", "complaint"),
    [
        (lambda: sp.Tagger("bag"), "encoder: .* use a Classifier"),
        (lambda: sp.Tagger(ngrams=True), "ngrams: .* use a Classifier"),
        (lambda: sp.Classifier(crf=True), "crf: .* use a Tagger"),
        (lambda: sp.Classifier("bag", ngrams=False), "n-grams alone"),
        (lambda: sp.Classifier(pretrained="name", ngrams=True), "pretrained"),
    ],
)
def test_parts_that_do_not_fit_are_refused(mistake, complaint):
    with pytest.raises(ValueError, match=complaint):
        mistake()


def test_ngrams_are_weighted_by_tf_idf(rng):
    def ngrams(words):
        spaced = [f" {word} " for word in words]
        pieces = [w[i : i + n] for w in spaced for n in range(2, 6) for i in range(len(w) - n + 1)]
        return Counter([*words, *zip(words, words[1:])]), Counter(pieces)

    def draw():
        return [
            "".join(rng.choice(list("abc"), rng.integers(1, 5))) for _ in range(rng.integers(6))
        ]

    train = [draw() for _ in range(30)]
    texts = [draw() for _ in range(30)]
    seen = [Counter(key for words in train for key in ngrams(words)[kind]) for kind in (0, 1)]
    inputs = Ngrams.of(train, [], Settings(), None).inputs(Batch.of(texts), None)
    found = np.split(inputs["ngram_weights"][:, 0], np.cumsum(inputs["ngram_lengths"])[:-1])
    for words, weights in zip(texts, found):
        expected = []
        for counts, known in zip(ngrams(words), seen):
            own = [
                (1 + math.log(count)) * (1 + math.log(31 / (1 + known[key])))
                for key, count in counts.items()
                if key in known
            ]
            expected += [weight / math.hypot(*own) for weight in own]
        assert_close(np.sort(weights), np.sort(expected), 1e-6)


def test_a_bag_knows_pieces_and_pairs_and_goes_on_learning():
    texts = [*TEXTS, *["dog bites man", "man bites dog"] * 10]
    bag = sp.Classifier("bag", epochs=20).fit(texts, [*LIKED, *[2, 3] * 10])
    unseen = ["GREATEST", "dirtiest", "the dog bites man", "the man bites dog"]
    assert bag.predict(unseen) == [1, 0, 2, 3]
    bag.fit(["zzz", *texts[-44:]], [4, *LIKED[-24:], *[2, 3] * 10], warm_start=True)
    assert bag.predict([*unseen, "zzz"]) == [1, 0, 2, 3, 4]


def test_less_data_gets_more_epochs_and_more_data_more_steps():
    sizes = [1, 100, 1000, 10_000, 100_000, 10_000_000]
    epochs = list(map(epochs_for, sizes))
    steps = [size * own for size, own in zip(sizes, epochs)]
    assert epochs == sorted(epochs, reverse=True) and steps == sorted(steps)
    assert len(sp.Classifier("bag").fit(TEXTS, LIKED).history_) == epochs_for(40) > 10
    assert len(sp.Classifier(features="word", **SMALL).fit(TEXTS, LIKED).history_) == 10


@pytest.mark.parametrize("task", ["words", "text", "several"])
def test_dev_data_makes_confidences_honest_and_changes_no_label(task, rng, monkeypatch):
    """Training sees no noise, but a quarter of the later labels are wrong."""

    def draw(count, noise):
        kinds = rng.integers(2, size=count)
        labels = (kinds ^ (rng.random(count) < noise)).tolist()
        X = [[["up", "down"][kind]] for kind in kinds]
        return X, labels if task == "text" else [[label] for label in labels]

    def fitted():
        kind = sp.Tagger if task == "words" else sp.Classifier
        return kind(epochs=3, **SMALL).fit(*train, dev=dev)

    def confidence(model):
        return np.vstack(model.predict_proba(dev[0])).max(1).mean()

    train = draw(160, 0)
    dev = draw(600, 0.25)
    calibrated = fitted()
    monkeypatch.setattr(fit, "calibrate", lambda *given: None)
    raw = fitted()
    assert calibrated.predict(dev[0]) == raw.predict(dev[0])
    assert abs(confidence(calibrated) - raw.score(*dev)) < 0.03 < confidence(raw) - raw.score(*dev)
