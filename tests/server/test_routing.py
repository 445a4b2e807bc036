"""`reject`, and labels that a request brings."""

import pytest
import tiny_checkpoints as tiny
from served import Server
from support import needed

import sequenceprocessing as sp

TEXTS = ["the room was good", "we left oslo", "qqq xxx jjj", "bad", "so long", "to zoe"]
LABELS = ["good room", "bad", "oslo"]


@pytest.fixture(scope="module")
def own_paths(paths, tmp_path_factory):
    folder = tmp_path_factory.mktemp("teaching")
    found = {name: str(folder / name) for name in ("judge", "entailing", "router")}
    tiny.write(found["judge"], head=tiny.TEXTS, labels=["entailment", "neutral", "contradiction"])
    sp.Classifier.zero_shot(found["judge"], LABELS).save(found["entailing"])
    sp.Classifier.zero_shot(paths["vectors"], LABELS[:2], TEXTS).save(found["router"])
    return {**paths, **found}


@pytest.fixture(scope="module")
def server(own_paths):
    with Server(*own_paths.values()) as started:
        yield started
    assert "Traceback" not in started.log


def pairs(answer):
    return [(own["label"], pytest.approx(own["score"], abs=1e-6)) for own in answer]


@pytest.mark.parametrize("name", ["moods", "router"])
def test_a_rejected_text_has_no_labels(server, own_paths, name):
    expected = sp.Classifier.load(own_paths[name]).predict_top(
        TEXTS, 2, reject=0.1 if name == "moods" else 0.95
    )
    assert None in expected and any(expected)
    options = {"top_k": 2, "reject": 0.1 if name == "moods" else 0.95}
    batch = [[own] for own in TEXTS]
    for found in (
        server.answer("/predict", inputs=batch, model=name, **options),
        server.answer(f"/models/{name}", inputs=TEXTS, parameters=options),
    ):
        assert list(map(pairs, found)) == [own or [] for own in expected]
    found = server.answer("/predict", inputs=batch, model=name, raw_scores=True, **options)
    assert list(map(bool, found)) == list(map(bool, expected))


@pytest.mark.parametrize("multi_label", [False, True])
@pytest.mark.parametrize("name", ["vectors", "judge"])
def test_zero_shot_through_its_client(server, own_paths, name, multi_label, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    client = needed("huggingface_hub").InferenceClient(f"{server.url}/models/{name}", api_key="x")
    model = sp.Classifier.zero_shot(own_paths[name], LABELS, None, "to {}", multi_label)
    options = {"multi_label": multi_label, "hypothesis_template": "to {}"}
    expected = model.predict_top(TEXTS)
    assert pairs(client.zero_shot_classification(TEXTS[0], LABELS, **options)) == expected[0]
    options["candidate_labels"] = ", ".join(LABELS)
    found = server.answer(f"/models/{name}", inputs=TEXTS, parameters=options)
    assert list(map(pairs, found)) == expected


def test_a_saved_classifier_by_entailment_is_served(server, own_paths):
    expected = sp.Classifier.load(own_paths["entailing"]).predict_top(TEXTS)
    assert list(map(pairs, server.answer("/models/entailing", inputs=TEXTS))) == expected


@pytest.mark.parametrize(
    ("path", "parameters", "status", "cause"),
    [
        ("moods", {"reject": 1}, 400, "reject"),
        ("stars", {"reject": 0.1}, 400, "needs a classifier"),
        ("judge", {"reject": 0.1}, 400, "no threshold"),
        ("moods", {"candidate_labels": LABELS}, 400, "named for entailment"),
        ("vectors/pipeline/zero-shot-classification", {}, 400, "at least one label"),
        ("vectors", {"candidate_labels": ["a", "a"]}, 400, "given twice"),
        ("vectors", {"candidate_labels": LABELS, "reject": 0.1}, 400, "no threshold"),
        ("vectors", {"candidate_labels": LABELS, "hypothesis_template": "x"}, 400, "template"),
        ("vectors", {"candidate_labels": list(map(str, range(257)))}, 413, "256 labels"),
        ("judge", {"candidate_labels": list(map(str, range(200)))}, 413, "2,400 pairs"),
    ],
)
def test_refusals(server, path, parameters, status, cause):
    reply = server.ask(f"/models/{path}", {"inputs": TEXTS * 2, "parameters": parameters})
    assert reply.status == status and cause in reply.message
