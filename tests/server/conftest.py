from pathlib import Path
from types import SimpleNamespace

import pytest
import tiny_checkpoints as tiny
from served import MARKUP, Server

import sequenceprocessing as sp


@pytest.fixture(scope="session")
def paths(tmp_path_factory):
    """Two checkpoints' folders and three saved files, by the names under which they are served."""
    folder = tmp_path_factory.mktemp("served")
    found = {name: str(folder / name) for name in ("vectors", "ranks", "moods", "stars", "places")}
    tiny.write(found["vectors"])
    tiny.add_modules(Path(found["vectors"]), pooling_mode_mean_tokens=True)
    prompts = {"query": "to: ", "document": ""}
    tiny.edit(Path(found["vectors"], "config_sentence_transformers.json"), prompts=prompts)
    tiny.write(found["ranks"], head=tiny.TEXTS, labels=["x"])
    texts = ["the room was good", "the room was bad", "we left"] * 20
    sp.Classifier(encoder="bag").fit(texts, ["good", "bad", MARKUP] * 20).save(found["moods"])
    sp.Regressor(encoder="bag").fit(texts, [5, 1, 3] * 20).save(found["stars"])
    sentences = [["we", "left", "oslo"], ["😀", "to", "oslo", "zoe"], ["zoe", "left", "😀"]]
    labels = [
        ["O", "O", "B-place"],
        ["O", "O", "B-place", f"B-{MARKUP}"],
        [f"B-{MARKUP}", "O", "O"],
    ]
    sp.Tagger().fit(sentences * 40, labels * 40).save(found["places"])
    return found


@pytest.fixture(scope="session")
def models(paths):
    return SimpleNamespace(
        vectors=sp.Embedder(paths["vectors"]),
        ranks=sp.Reranker(paths["ranks"]),
        moods=sp.Classifier.load(paths["moods"]),
        stars=sp.Regressor.load(paths["stars"]),
        places=sp.Tagger.load(paths["places"]),
    )


@pytest.fixture(scope="session")
def server(paths):
    with Server(*paths.values()) as started:
        yield started
    assert started.process.returncode == 0
    assert "Traceback" not in started.log and ", at:" not in started.log, started.log
