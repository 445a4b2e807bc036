"""Students of checkpoints are models like any other, here and in other libraries."""

import shutil

import numpy as np
import pytest
import tiny_checkpoints as tiny
from served import Server
from support import assert_close

import sequenceprocessing as sp

pytestmark = pytest.mark.filterwarnings("ignore:texts.* are few|the student agrees|the model gives")

TEXTS = [" ".join(own) for own in np.random.default_rng(0).choice(tiny.WORDS, (200, 4))]
PAIRS = list(map(sp.Pair, TEXTS, TEXTS[1:]))
UNTRAINED = {"epochs": 1, "learning_rate": 0}


def classifier(folder, family="bert", **options):
    name = tiny.write(folder, family, tiny.TEXTS, ["c", "a", "b"], **options)
    return sp.Classifier.from_pretrained(name)


def tagger(folder, labels=("O", "B-LOC", "I-LOC"), family="bert"):
    return sp.Tagger.from_pretrained(tiny.write(folder, family, tiny.TOKENS, labels))


def embedder(folder, *modules, **options):
    tiny.write(folder, **options)
    tiny.add_modules(folder, *modules, pooling_mode_mean_tokens=True)
    return sp.Embedder(folder)


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_layers_are_the_teachers_and_transformers_reads_them(family, tmp_path):
    teacher = classifier(tmp_path / "teacher", family, num_hidden_layers=3)
    student = sp.distil(teacher, TEXTS[:20], 2, **UNTRAINED)
    weights, whole = student.state_dict(), teacher.state_dict()
    assert whole.keys() - weights.keys() == {name for name in whole if ".2." in name}
    second = ".1." if family in ("modernbert", "gemma3_text", "qwen3") else ".2."
    assert_close(weights, {name: whole[name.replace(".1.", second)] for name in weights}, 0)
    student.save_pretrained(tmp_path / "student")
    assert tiny.their_model(tmp_path / "student", tiny.TEXTS).config.num_hidden_layers == 2
    texts = [*TEXTS[:3], "so long " * 9]
    logits = tiny.their_logits(tmp_path / "student", texts)
    tiny.assert_same_logits(student.predict_proba(texts), logits)

    quick = sp.Classifier("bag", subword_vectors=tmp_path / "teacher", epochs=1)
    assert len(quick.fit(TEXTS[:2], [0, 1]).predict(texts)) == len(texts)


@pytest.mark.parametrize("make", [classifier, tagger, embedder])
@pytest.mark.parametrize("student", [None, 1])
def test_a_student_learns_saves_and_trains_further(make, student, tmp_path):
    teacher = make(tmp_path / "teacher")
    shutil.rmtree(tmp_path / "teacher")
    sentences = [own.split() for own in TEXTS[:9]]

    def answers(model):
        if model.kind == "embedder":
            return model.encode(TEXTS[:9])
        return np.array(model.predict_proba(sentences))

    rate = {"learning_rate": 0.005} if student else {}
    before = sp.distil(teacher, TEXTS, student, **UNTRAINED)
    small = sp.distil(teacher, TEXTS, student, epochs=12, **rate)
    errors = [np.square(answers(own) - answers(teacher)).mean() for own in (before, small)]
    is_static = make is embedder and not student  # which starts near its best, as the next shows
    assert errors[1] < errors[0] / (1 if is_static else 2)
    small.save(tmp_path / "small")
    loaded = type(teacher).load(tmp_path / "small")
    assert_close(answers(loaded), answers(small), 0)
    if teacher.kind == "embedder":
        loaded.fit(PAIRS[:9])
    else:
        loaded.fit(sentences, teacher.predict(sentences), warm_start=True, epochs=2)
    assert loaded.state_dict().keys() == small.state_dict().keys()
    assert np.abs(answers(loaded) - answers(small)).max() > 0


def test_a_student_that_names_the_teachers_subwords_gets_what_the_default_does(tmp_path):
    teacher = classifier(tmp_path)
    chosen = sp.Classifier("gru", subword_vectors=tmp_path)
    tables = [
        sp.distil(teacher, TEXTS[:20], own, epochs=1).state_dict()["subword_vectors.weight"]
        for own in (None, chosen)
    ]
    assert_close(*tables, 0)
    assert any(name.startswith("encoder.") for name in chosen.state_dict())


def test_with_excerpts_layers_get_about_as_many_steps_as_without(tmp_path):
    teacher = classifier(tmp_path)
    plain, helped = (sp.distil(teacher, TEXTS[:40], 1, excerpts=own) for own in (0, 4))
    assert len(plain.history_) == 20
    assert 4 <= len(helped.history_) <= 10  # of 2 to 5 times the examples


def test_a_static_student_comes_near_the_table_of_least_squares(tmp_path):
    teacher = embedder(tmp_path)
    tokens = tiny.their_tokenizer(tmp_path)(TEXTS, add_special_tokens=False).input_ids
    shares = np.array([np.bincount(own, minlength=999) / len(own) for own in tokens])
    wanted = teacher.encode(TEXTS)
    least = np.square(shares @ np.linalg.lstsq(shares, wanted, rcond=None)[0] - wanted).mean()
    before, after = (
        np.square(sp.distil(teacher, TEXTS, dev=0.001, **own).encode(TEXTS) - wanted).mean()
        for own in (UNTRAINED, {"epochs": 200})
    )
    assert least <= after < 1.02 * least < before


@pytest.mark.parametrize("modules", [(), ("Normalize",)])
def test_model2vec_and_sentence_transformers_read_a_static_student(modules, tmp_path):
    student = sp.distil(embedder(tmp_path / "teacher", *modules), TEXTS, epochs=1)
    student.save_pretrained(tmp_path / "student")
    vectors = student.encode(TEXTS[:9])
    assert_close(vectors, tiny.their_vectors(tmp_path / "student", TEXTS[:9]), 1e-5)
    theirs = tiny.peer("model2vec").StaticModel.from_pretrained(tmp_path / "student")
    assert_close(student.encode(tiny.SENTENCES[:5]), theirs.encode(tiny.SENTENCES[:5]), 1e-5)
    with pytest.raises(ValueError, match="static already"):
        sp.distil(student, TEXTS)


def test_an_embedder_of_another_width_and_tokenizer_gets_the_teachers_space(tmp_path):
    teacher = embedder(tmp_path / "teacher", "Normalize")
    other = sp.Embedder(tiny.write(tmp_path / "other", "roberta", hidden_size=24))
    student = sp.distil(teacher, TEXTS, other, dev=0.2, epochs=1)
    ours, theirs = student.encode(TEXTS), teacher.encode(TEXTS)
    assert np.square(ours - theirs).mean() < theirs.var(0).mean()
    student.save_pretrained(tmp_path / "student")
    assert_close(ours, tiny.their_vectors(tmp_path / "student", TEXTS), 1e-4)


def test_a_student_with_another_tokenizer_gets_its_own_tokens(tmp_path):
    teacher = tagger(tmp_path / "teacher")
    student = sp.Tagger(pretrained=tiny.write(tmp_path / "other", "xlm-roberta"))
    sp.distil(teacher, [*TEXTS, "今天北京天气", "민수가 left"], student, epochs=2, dev=0.001)
    student.save_pretrained(tmp_path / "student")
    sentences = [["we", "left", "Bergen"]]
    (logits,) = tiny.their_word_logits(tmp_path / "student", sentences)
    tiny.assert_same_logits(student.predict_proba(sentences)[0], logits)


def test_a_teacher_whose_spans_start_with_i_gives_the_same_spans(tmp_path):
    teacher = tagger(tmp_path / "teacher", ["O", "I-LOC", "I-PER"])
    student = sp.distil(teacher, TEXTS, epochs=30, dev=0.2)
    sentences = [own.split() for own in TEXTS]
    found = sp.metrics.score(teacher.predict(sentences), student.predict(sentences), bio=True)
    assert found.span_f1 > 0.6


def test_rerankers_regressors_and_frozen_students(tmp_path):
    name = tiny.write(tmp_path / "teacher", "bert", tiny.TEXTS, ["score"])
    bare = tiny.write(tmp_path / "bare", "distilbert")
    reranker, regressor = sp.Reranker(name), sp.Regressor.from_pretrained(name)
    with pytest.raises(ValueError, match="two texts together"):
        sp.distil(reranker, PAIRS)
    with pytest.raises(ValueError, match="student"):
        sp.distil(reranker, PAIRS, 2)
    with pytest.raises(ValueError, match="give it to fit"):
        sp.distil(reranker, PAIRS, 1, labelled=(PAIRS[:3], [0, 1, 2]))
    whole = sp.distil(reranker, PAIRS, sp.Reranker(name), **UNTRAINED)
    assert whole.distillation_.agreement == pytest.approx(1)
    for teacher, student in [
        (reranker, 1),
        (reranker, sp.Reranker(bare)),
        (regressor, None),
        (regressor, 1),
        (classifier(tmp_path / "classes"), sp.Classifier(pretrained=bare, freeze=True)),
    ]:
        history = sp.distil(teacher, PAIRS, student, epochs=3, learning_rate=0.003).history_
        assert history[-1].loss < history[0].loss


def test_long_texts_get_one_warning(tmp_path):
    texts = [f"{own} " * 40 for own in TEXTS[:30]]
    with pytest.warns(sp.TruncationWarning, match="only the start of 30") as caught:
        sp.distil(classifier(tmp_path), texts, epochs=1)
    assert [own.category for own in caught].count(sp.TruncationWarning) == 1


@pytest.mark.parametrize("family", ["bert", "roberta"])
def test_a_word_is_the_mean_of_its_subwords_principal_columns(family, tmp_path):
    name = tiny.write(tmp_path, family)
    words = ["room", "Bergen", "room", "", "\ud800"]
    model = sp.Tagger(subword_vectors=name, epochs=2).fit([words] * 9, [list("abacc")] * 9)
    table = tiny.their_model(name, "").get_input_embeddings().weight.detach().numpy()
    reduced = pytest.importorskip("sklearn.decomposition").PCA().fit_transform(table)
    kept = model.state_dict()["subword_vectors.weight"]
    assert_close(np.abs(kept), np.abs(reduced) / reduced.std(), 1e-3)
    tokenizer = tiny.their_tokenizer(name, add_prefix_space=True)
    ids = tokenizer(words[:2], is_split_into_words=True, add_special_tokens=False).input_ids
    assert model.onnx_inputs([words[:3]])["subwords"].tolist() == ids
    assert np.isfinite(model.predict_proba([words])).all()


@pytest.mark.parametrize("make", [classifier, tagger])
def test_onnx_runtime_runs_a_default_student(make, tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    student = sp.distil(make(tmp_path / "teacher"), TEXTS, epochs=1)
    student.to_onnx(tmp_path / "student.onnx")
    sentences = [["we", "left", "Bergen"], ["good"], ["\u200b", "we"]]
    session = runtime.InferenceSession(tmp_path / "student.onnx")
    (found,) = session.run(["probabilities"], student.onnx_inputs(sentences))
    assert_close(found, np.vstack(student.predict_proba(sentences)), 1e-5)


@pytest.mark.parametrize("multi_label", [False, True])
@pytest.mark.parametrize("judge", ["entailment", "vectors", "frozen"])
def test_a_teacher_from_few_labels_or_none(judge, multi_label, tmp_path):
    names = ["good room", "bad", "oslo"]
    if judge == "entailment":
        name = tiny.write(tmp_path / "judge", head=tiny.TEXTS, labels=["other", "entailment"])
    else:
        name = tiny.write(tmp_path / "encoder")
    if judge == "frozen":
        labels = [[own] if multi_label else own for own in names * 3]
        teacher = sp.Classifier(pretrained=name, freeze=True, epochs=20)
        teacher.fit(TEXTS[:9], labels)
    else:
        teacher = sp.Classifier.zero_shot(name, names, multi_label=multi_label)
    expected = teacher.predict_proba(TEXTS)
    before = sp.distil(teacher, TEXTS, **UNTRAINED)
    sp.distil(teacher, TEXTS, epochs=12).save(tmp_path / "small")
    small = sp.Classifier.load(tmp_path / "small")
    assert list(small.classes_) == list(teacher.classes_)
    assert small.multi_label_ == multi_label
    assert small.can_reject_
    errors = [np.square(own.predict_proba(TEXTS) - expected).mean() for own in (before, small)]
    assert errors[1] < errors[0] / 2
    if judge == "entailment":
        with pytest.raises(ValueError, match="student: a classifier by entailment has no head"):
            sp.distil(teacher, TEXTS, 1)
    else:
        shorter, whole = sp.distil(teacher, TEXTS, 1, **UNTRAINED), teacher.state_dict()
        assert shorter.can_reject_
        assert_close(shorter.state_dict(), {k: v for k, v in whole.items() if ".1." not in k}, 0)


def test_students_are_served(tmp_path):
    students = {}
    for make in (classifier, tagger, embedder):
        students[make.__name__] = small = sp.distil(make(tmp_path / make.__name__), TEXTS, epochs=3)
        small.save(tmp_path / f"{make.__name__}.safetensors")
    texts = TEXTS[:9]
    with Server(*(f"{name}={tmp_path / name}.safetensors" for name in students)) as server:
        labels = server.answer("/predict", model="classifier", inputs=[[own] for own in texts])
        vectors = server.answer("/embed", model="embedder", inputs=texts, normalize=False)
        entities = server.answer("/extract", model="tagger", inputs=texts)
    assert [own[0]["label"] for own in labels] == students["classifier"].predict(texts)
    assert_close(np.array(vectors), students["embedder"].encode(texts), 1e-6)
    expected = [[entity[:3] for entity in own] for own in students["tagger"].extract(texts)]
    assert any(expected)
    found = [[(e["label"], e["start"], e["end"]) for e in own["entities"]] for own in entities]
    assert found == expected
