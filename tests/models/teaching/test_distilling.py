"""Distilling: what is learnt, what is reported, what is refused, and what is never lost."""

import os
import pickle
import types
import warnings

import numpy as np
import pytest
from support import assert_close

import sequenceprocessing as sp
from sequenceprocessing._models.teaching.distilling import report, subjects
from sequenceprocessing._models.teaching.distilling.excerpts import enough_for
from sequenceprocessing._models.teaching.distilling.material import gather
from sequenceprocessing._models.training import objectives, resuming

pytestmark = pytest.mark.filterwarnings("ignore:texts.* are few|the student agrees|the model gives")

FILLERS = "the a room stay was very quite we it so and then".split()  # noqa: SIM905
MOODS = {"good": ["great", "clean"], "bad": ["dirty", "loud"], "odd": ["purple", "tilted"]}
SMALL = {"embedding_dim": 16, "hidden_size": 16}


def reviews(count, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.choice(list(MOODS), count).tolist()
    words = [[*rng.choice(FILLERS, 4), rng.choice(MOODS[own])] for own in labels]
    return [" ".join(rng.permutation(own)) for own in words], labels


def trips(count, seed=0):
    rng = np.random.default_rng(seed)
    places = [["Oslo"], ["Lima"], ["New", "York"], ["San", "Juan"]]
    sentences, labels = [], []
    for place in (places[i] for i in rng.integers(4, size=count)):
        before, after = (rng.choice(FILLERS, n).tolist() for n in rng.integers(1, 4, 2))
        sentences.append([*before, *place, *after])
        labels.append(["O"] * len(before) + ["B-LOC", "I-LOC"][: len(place)] + ["O"] * len(after))
    return sentences, labels


TEXTS = reviews(400, 1)[0]


@pytest.fixture(scope="module")
def classifier():
    return sp.Classifier(**SMALL, epochs=15).fit(*reviews(150))


@pytest.fixture(scope="module")
def tagger():
    return sp.Tagger(**SMALL, epochs=25).fit(*trips(150))


@pytest.fixture
def asked(monkeypatch, classifier):
    """The texts that the teacher is given, but for those by which it is timed."""
    texts = []

    def ask(self, network, some):
        texts.extend(some if network is self.teacher else ())
        return subjects.Subject.ask(self, network, some)

    monkeypatch.setattr(subjects.Classes, "ask", ask)
    monkeypatch.setattr(report, "_speed_up", lambda *_: 1.0)
    return texts


def loss_and_gradient(objective, scores):
    g = sp.Graph()
    loss = objective.loss(g, {"scores": g.parameter("scores", scores)})
    value, gradients = g.compile(loss).value_and_grad(objective.inputs(range(2)))
    return value, gradients["scores"]


def test_the_losses_are_pytorchs(rng, torch):
    scores, logits = rng.normal(0, 3, (2, 7, 5)).astype("float32")
    theirs, taught = torch.tensor(scores, requires_grad=True), torch.tensor(logits)
    heat, functional = 2.0, torch.nn.functional
    counted = (torch.arange(7) != 2)[:, None]  # a word whose label is to be ignored
    cases = [
        (
            objectives.SoftCrossEntropy(np.split((taught.softmax(1) * counted).numpy(), [3]), heat),
            functional.cross_entropy(theirs / heat, (taught / heat).softmax(1) * counted) * heat**2,
        ),
        (
            objectives.SoftBinaryCrossEntropy(np.split(taught.sigmoid().numpy(), [3])),
            functional.binary_cross_entropy_with_logits(theirs, taught.sigmoid()) * 5,
        ),
        (
            objectives.Closeness(np.split(logits, [3]), "scores", 3.0),
            functional.mse_loss(theirs, taught) / 9,
        ),
    ]
    for objective, loss in cases:
        expected = [loss.detach().numpy(), torch.autograd.grad(loss, theirs)[0].numpy()]
        assert_close(list(loss_and_gradient(objective, scores)), expected, 1e-5)


def test_a_classifier_learns_probabilities_and_not_only_labels():
    """Two texts in three with this word are good, which no label of the teacher's shows."""
    texts = [f"{word} {own}" for own in TEXTS[:90] for word in ("x", "y")]
    labels = [["good", "good", "bad"][i // 2 % 3] if i % 2 else "bad" for i in range(len(texts))]
    teacher = sp.Classifier("bag", features="word", epochs=10).fit(texts, labels)
    student = sp.Classifier("bag", dropout=0, epochs=8)  # hiding the word would blur what it says
    sp.distil(teacher, [f"{word} {own}" for own in TEXTS for word in "xy"], student)
    unseen = [f"y {own}" for own in reviews(50, 2)[0]]
    expected = teacher.predict_proba(unseen)
    assert np.abs(expected - expected.round()).mean() > 0.2
    assert np.abs(student.predict_proba(unseen) - expected).mean() < 0.05


def test_the_report_is_of_texts_that_were_held_out(classifier):
    texts, labels = reviews(60, 3)
    labels[:12] = ["odd"] * 12
    texts, labels = zip(*dict(zip(texts, labels)).items())
    student = sp.distil(classifier, [*TEXTS, *texts], dev=(texts, labels), epochs=1)
    found = student.distillation_
    metrics = pytest.importorskip("sklearn.metrics")
    ours, theirs = student.predict(texts), classifier.predict(texts)
    assert found.agreement == pytest.approx(metrics.accuracy_score(theirs, ours))
    assert found.score == pytest.approx(metrics.accuracy_score(labels, ours))
    assert found.teacher_score == pytest.approx(metrics.accuracy_score(labels, theirs))
    assert found.held_out == found.tested == len(texts)
    assert found.trained_on == len(set(TEXTS) - set(texts))
    assert found.weights == sum(own.size for own in student.state_dict().values())
    assert f"{found.score:.1%} on {len(texts)} with gold labels" in str(found)


@pytest.mark.parametrize("seed", range(8))
def test_nothing_that_is_held_out_is_learnt(classifier, seed):
    rng = np.random.default_rng(seed)
    texts, labels = reviews(300, seed)
    pool = [own.replace(" ", " " * rng.integers(1, 3)) for own in rng.choice(texts, 600)]
    count = rng.choice([1, 20, 300])
    gold = [own.split() for own in texts[:count]], labels[:count]
    pool += [own.split(None, 2)[2] for own in texts[:150]]  # which others' excerpts may equal
    found = gather(subjects.subject_of(classifier._network), pool, gold, 0.3, None, seed)
    held = {tuple(_text(found.texts[i]).split()) for i in found.held}
    answered = [tuple(found.texts[i].split()) for i in found.learnt]
    labelled = {tuple(own) for own, _ in found.labelled}
    assert held
    assert held.isdisjoint([*answered, *labelled])
    assert len(set(answered)) == len(answered)
    assert labelled.isdisjoint(answered)
    assert {*held, *answered, *labelled} == {tuple(own.split()) for own in [*pool, *texts[:count]]}
    assert bool(found.tested) == (count == 300)
    excerpts = [tuple(found.excerpts[i].split()) for i in found.added]
    runs = {own[i:j] for own in answered for j in range(6) for i in range(j)}
    assert len(set(excerpts)) == len(excerpts) > 50
    assert set(excerpts) <= runs - {*held, *answered, *labelled}


def _text(own):
    return own if isinstance(own, str) else " ".join(own)


def test_excerpts_show_which_word_decided():
    """In the texts each word of a mood comes with a mate, to which the teacher is indifferent."""
    mates = {"great": "alpha", "dirty": "omega"}
    X = [f"{own} {mate}" for own in mates for mate in mates.values()] * 30
    teacher = sp.Classifier("bag", features="word").fit(X, [own[:5] for own in X])
    fillers = [" ".join(own) for own in np.random.default_rng(0).choice(FILLERS, (200, 2))]
    texts = [f"{word} {own} {mate}" for own in fillers for word, mate in mates.items()]
    crossed = ["great omega", "dirty alpha"]
    plain, helped = (
        sp.distil(teacher, texts, excerpts=own, epochs=5).predict_proba(crossed)
        for own in (0, None)
    )
    expected = teacher.predict_proba(crossed)
    assert np.abs(helped - expected).max() < 0.1 < 0.3 < np.abs(plain - expected).max()


def test_excerpts_are_short_and_fewer_for_more_texts(classifier):
    subject = subjects.subject_of(classifier._network)
    long = [[f"w{i}" for i in range(start, start + 900)] for start in range(0, 9000, 900)]
    drawn = [gather(subject, long, None, 0.5, 20, seed) for seed in (0, 1)]
    assert drawn[0].excerpts == drawn[1].excerpts  # so both seeds can use one file of answers
    assert drawn[0].added != drawn[1].added
    assert max(map(len, drawn[0].excerpts)) == 48
    assert list(map(enough_for, [2, 9000, 15_000, 39_000, 40_000, 10**7])) == [4, 4, 2, 1, 0, 0]


def test_excerpts_are_refused_for_words_and_pairs(tagger):
    pairs = [sp.Pair(own, "a stay") for own in TEXTS[:9]]
    of_pairs = sp.Classifier("bag", epochs=1).fit(pairs, [0, 1, 2] * 3)
    for teacher, texts in [(tagger, TEXTS), (of_pairs, pairs)]:
        with pytest.raises(ValueError, match="excerpts: they are for a classifier of single"):
            sp.distil(teacher, texts, excerpts=1)


@pytest.mark.parametrize(("gap", "temperature"), [(0.2, 1), (3.3, 3), (7.7, 7), (60, 10)])
def test_a_surer_teacher_is_softened_more(classifier, gap, temperature):
    """Two classes are 3 to 1 where their logits differ by ln 3, which is 1.1."""
    row = np.array([[1, np.exp(-gap)]], "float32") / (1 + np.exp(-gap))
    gold = np.array([[0, 1]], "float32")
    subject = subjects.subject_of(classifier._network)
    assert subject.objective([row, row[:, ::-1], *[gold] * 9]).temperature == temperature


def test_gold_labels_overrule_the_teacher(classifier):
    gold = [f"zebra {own}" for own in reviews(200, 4)[0]]
    labelled, dev = (gold, ["odd"] * 200), (["zebra great stay"], ["odd"])
    with pytest.warns(UserWarning, match="are few") as caught:
        student = sp.distil(classifier, [*TEXTS, *gold], labelled=labelled, dev=dev, epochs=8)
    assert student.distillation_.agreement == 0
    assert len(caught) == 1  # and none of that, since it is the one that is right
    assert classifier.predict(["zebra great stay"]) == ["good"]
    assert student.predict(["zebra great stay", "great stay"]) == ["odd", "good"]


def test_a_student_rejects_as_a_model_does_that_was_given_the_labels(classifier):
    texts, unseen = list(dict.fromkeys(TEXTS)), reviews(200, 7)[0]
    student = sp.distil(classifier, texts, dev=(["so loud"], ["bad"]), epochs=1)
    plain = sp.Classifier("bag", epochs=1).fit(texts, classifier.predict(texts))
    found, expected = (
        [label is None for label in own.predict(unseen, reject=0.3)] for own in (student, plain)
    )
    assert found == expected
    assert 0 < sum(found) < len(found)


def test_a_student_rejects_though_its_teacher_never_gave_one_class(classifier):
    texts = [own for own, label in zip(*reviews(400, 7)) if label != "odd"]
    assert set(classifier.predict(texts)) == {"good", "bad"}
    student = sp.distil(classifier, texts, epochs=5)
    unseen = ["How do volcanoes form?", "the room was quite great"]
    assert student.predict(unseen, reject=0.05) == [None, "good"]


@pytest.mark.parametrize("crf", [False, True])
def test_a_tagger_learns_from_raw_text(tagger, crf, tmp_path):
    texts = [" ".join(own) + "\n\n" + " ".join(own[::-1][:1]) for own in trips(300, 1)[0]]
    student = sp.Tagger(**SMALL, crf=crf)
    assert sp.distil(tagger, texts, student, labelled=trips(5, 2), epochs=20) is student
    student.save(tmp_path / "small")
    loaded = sp.Tagger.load(tmp_path / "small")
    assert [own.text for own in loaded.extract("we stay New York and Lima so")] == [
        "New York",
        "Lima",
    ]
    assert loaded.score(*trips(50, 3)) > 0.95
    assert student.distillation_.measure == "span F1"


def test_several_labels_pairs_and_numbers():
    texts, labels = reviews(300)
    several = [[own, "room"] if "room" in text else [own] for text, own in zip(texts, labels)]
    numbers = [{"good": 900, "odd": 500, "bad": 100}[own] for own in labels]
    pairs, pool = ([sp.Pair(own, "a stay") for own in some] for some in (texts, TEXTS))
    for teacher, X, y, unlabelled in [
        (sp.Classifier("bag", epochs=20), texts, several, TEXTS),
        (sp.Regressor("bag", epochs=10), texts, numbers, TEXTS),
        (sp.Classifier("bag", epochs=10), pairs, labels, pool),
    ]:
        student = sp.distil(teacher.fit(X, y), unlabelled, labelled=(X[:9], y[:9]), epochs=15)
        assert type(student) is type(teacher)
        assert student.score(X, y) > 0.9
        assert student.distillation_.agreement > 0.9


def test_a_report_stays_with_the_weights_that_it_describes(classifier):
    student = sp.distil(classifier, TEXTS, epochs=1)
    assert pickle.loads(pickle.dumps(student)).distillation_ == student.distillation_
    assert student.__sklearn_clone__().distillation_ is None
    assert student.fit(*reviews(9), warm_start=True, epochs=1).distillation_ is None
    assert classifier.distillation_ is None


def test_the_speed_up_is_the_ratio_of_times_on_texts_that_are_new(classifier, monkeypatch):
    """By this clock a text takes the teacher 40 ms, and the student 2, or 1 if it is a repeat."""
    now, met = [0.0], set()

    def answer(self, network, some):
        is_teacher = network is self.teacher
        now[0] += sum(0.04 if is_teacher else 0.001 if own in met else 0.002 for own in some)
        met.update(() if is_teacher else some)

    monkeypatch.setattr(subjects.Classes, "answer", answer)
    monkeypatch.setattr(report, "time", types.SimpleNamespace(perf_counter=lambda: now[0]))
    found = sp.distil(classifier, TEXTS, dev=0.3, epochs=1).distillation_
    assert found.speed_up == pytest.approx(20)


def test_warnings_say_what_would_help(classifier):
    with pytest.warns(UserWarning, match="give more texts|give ten thousand") as caught:
        sp.distil(classifier, TEXTS, epochs=1, learning_rate=0)
    assert len(caught) == 2
    usual = [own for own in reviews(1500, 5)[0] if "great" in own or "clean" in own]
    with pytest.warns(UserWarning, match="one answer for all gives 100"):
        report_of = sp.distil(classifier, usual, epochs=1).distillation_
    assert report_of.agreement == 1
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        sp.distil(classifier, reviews(1200, 6)[0], epochs=3)


def test_an_interrupted_run_asks_nothing_twice(classifier, asked, tmp_path, monkeypatch):
    expected = sp.distil(classifier, TEXTS, epochs=2)
    everything = list(asked)
    asked.clear()
    path = tmp_path / "run"
    ask = subjects.Classes.ask

    def stop_asking(self, network, some):
        if len(asked) > 100:
            raise KeyboardInterrupt
        return ask(self, network, some)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(subjects.Classes, "ask", stop_asking)
        sp.distil(classifier, TEXTS, epochs=2, checkpoint=path)
    with open(f"{path}.texts", "ab") as file:
        file.write(b"\xff" * 50)  # rows that a kill left uncounted
    sp.distil(classifier, TEXTS, epochs=2, checkpoint=path, callback=lambda _: True)
    student = sp.distil(classifier, TEXTS, epochs=2, checkpoint=path)
    assert asked == everything
    assert_close(student.state_dict(), expected.state_dict(), 0)

    os.truncate(f"{path}.excerpts", os.path.getsize(f"{path}.excerpts") - 13)
    assert_close(
        sp.distil(classifier, TEXTS, epochs=2, checkpoint=path).state_dict(),
        expected.state_dict(),
        0,
    )
    assert asked[len(everything) :] == everything[-2:]


def test_answers_of_another_run_are_refused_and_kept(classifier, tmp_path):
    path = tmp_path / "run"
    sp.distil(classifier, TEXTS, epochs=1, checkpoint=path)
    kept = (tmp_path / "run.texts").read_bytes()
    other = sp.Classifier(**SMALL, epochs=1).fit(*reviews(150))
    for teacher, texts in [(classifier, TEXTS[::-1]), (other, TEXTS)]:
        with pytest.raises(ValueError, match=r"run\.texts: it holds no answers of this teacher"):
            sp.distil(teacher, texts, epochs=1, checkpoint=path)
    assert (tmp_path / "run.texts").read_bytes() == kept
    (tmp_path / "mine.texts").write_text("a user's own file")
    with pytest.raises(ValueError, match="holds no answers"):
        sp.distil(classifier, TEXTS, checkpoint=tmp_path / "mine")
    assert (tmp_path / "mine.texts").read_text() == "a user's own file"


@pytest.mark.parametrize("writes", [2, 7])
def test_training_resumes_within_an_epoch(writes, tmp_path, monkeypatch):
    def trained(**options):
        return sp.Tagger(**SMALL, epochs=3).fit(*trips(150), dev=0.1, **options)

    def write_and_count(self, write=resuming.Checkpoint.write):
        write(self)
        steps.append(self.trainer.step)
        if len(steps) == writes:
            raise KeyboardInterrupt

    steps = []
    monkeypatch.setattr(resuming, "INTERVAL", 0)
    monkeypatch.setattr(resuming.Checkpoint, "write", write_and_count)
    with pytest.raises(KeyboardInterrupt):
        trained(checkpoint=tmp_path / "run")
    resumed, whole = trained(checkpoint=tmp_path / "run"), trained()
    assert steps == list(range(1, 16))
    assert resumed.history_ == whole.history_
    assert_close(resumed.state_dict(), whole.state_dict(), 0)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"teacher": "a name"}, TypeError, "teacher: expected a model"),
        ({"teacher": sp.Classifier()}, ValueError, "not trained yet"),
        ({"texts": "one text"}, TypeError, "texts: expected a list"),
        ({"texts": ["same", "same ", ""]}, ValueError, "at least 2 that differ, got 1"),
        ({"texts": ["a", None]}, TypeError, "text 2"),
        ({"texts": [sp.Pair("a", "b")]}, ValueError, "trained on single ones"),
        ({"student": 2}, ValueError, "needs a pretrained teacher"),
        ({"student": "small"}, TypeError, "student: expected None, a number"),
        ({"student": True}, TypeError, "student: expected None, a number"),
        ({"student": sp.Tagger()}, TypeError, "the teacher's class"),
        ({"student": sp.Classifier(patience=1)}, ValueError, "patience"),
        ({"student": sp.Classifier(class_weight="balanced")}, ValueError, "class_weight"),
        ({"labelled": (["a"], ["new"])}, ValueError, "'new' is not among the teacher's"),
        ({"labelled": (["a"], [["good"]])}, ValueError, "expected one label"),
        ({"dev": 1}, ValueError, "between 0 and 1"),
        ({"dev": None}, TypeError, "dev: expected a share"),
        ({"dev": (TEXTS, ["good"] * len(TEXTS))}, ValueError, "none is left"),
        ({"excerpts": -1}, ValueError, "excerpts"),
        ({"excerpts": 10**9}, ValueError, "excerpts"),
        ({"excerpts": 0.5}, TypeError, "excerpts"),
        ({"epochs": 0}, ValueError, "epochs"),
        ({"callback": 1}, TypeError, "callback"),
        ({"checkpoint": "no/such/folder"}, OSError, "no/such/folder"),
    ],
)
def test_bad_input_is_refused_before_the_teacher_works(classifier, asked, options, error, message):
    with pytest.raises(error, match=message):
        sp.distil(**{"teacher": classifier, "texts": TEXTS, **options})
    assert not asked


def test_a_trained_model_is_not_overwritten(classifier):
    with pytest.raises(ValueError, match="trained already"):
        sp.distil(classifier, TEXTS, pickle.loads(pickle.dumps(classifier)))
