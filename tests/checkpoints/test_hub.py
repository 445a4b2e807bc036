"""Finding a checkpoint by name, against a stand-in for the hub's client that fills a real cache."""

import shutil
import sys
import threading
import types

import numpy as np
import pytest
import tiny_checkpoints as tiny

import sequenceprocessing as sp

NAME = "someone/tiny"


class Hub:
    def __init__(self, source, cache):
        self.source = source
        self.repository = cache / "models--someone--tiny"
        self.calls = []
        self.error = None

    def list_repo_files(self, name, revision=None):
        self.calls.append("list")
        if self.error:
            raise self.error
        return [path.relative_to(self.source).as_posix() for path in self.source.rglob("*.*")]

    def hf_hub_download(self, name, file, revision=None):
        self.calls.append(file)
        commit = f"commit-of-{revision or 'main'}"
        target = self.repository / "snapshots" / commit / file
        target.parent.mkdir(parents=True, exist_ok=True)
        (self.repository / "refs").mkdir(exist_ok=True)
        (self.repository / "refs" / (revision or "main")).write_text(commit)
        return str(shutil.copy(self.source / file, target))


@pytest.fixture
def hub(tmp_path, monkeypatch):
    source = tmp_path / "source"
    tiny.write(source)
    tiny.add_modules(source, "Normalize", pooling_mode="cls")
    for unneeded in ("pytorch_model.bin", "model.onnx", "vocab.txt", "README.md"):
        (source / unneeded).write_text("")
    client = tiny.peer("huggingface_hub")
    hub = Hub(source, tmp_path / "hub")
    monkeypatch.setattr(client.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(client.constants, "HF_ASSETS_CACHE", str(tmp_path / "assets"))
    monkeypatch.setattr(client, "list_repo_files", hub.list_repo_files)
    monkeypatch.setattr(client, "hf_hub_download", hub.hf_hub_download)
    return hub


def test_only_what_is_needed_is_fetched_and_only_once(hub):
    expected = sp.Embedder(hub.source).encode("we left")
    np.testing.assert_array_equal(sp.Embedder(NAME).encode("we left"), expected)
    assert sorted(hub.calls) == [
        "1_Pooling/config.json",
        "config.json",
        "list",
        "model.safetensors",
        "modules.json",
        "tokenizer.json",
        "tokenizer_config.json",
    ]
    hub.calls.clear()
    np.testing.assert_array_equal(sp.Embedder(NAME).encode("we left"), expected)
    assert not hub.calls


def test_each_revision_has_its_own_files(hub):
    first = sp.Embedder(NAME).encode("we left")
    tiny.add_modules(hub.source, pooling_mode="mean")
    assert not np.allclose(sp.Embedder(NAME, revision="v2").encode("we left"), first)
    np.testing.assert_array_equal(sp.Embedder(NAME).encode("we left"), first)


def test_what_another_library_cached(hub):
    """transformers leaves out modules.json, and with it the pooling."""
    for file in ("config.json", "model.safetensors", "tokenizer.json"):
        hub.hf_hub_download(NAME, file)
    hub.error = ConnectionError("no route")
    with pytest.warns(UserWarning, match=r"no modules\.json"):
        sp.Embedder(NAME)
    hub.error = None
    expected = sp.Embedder(hub.source).encode("we left")
    np.testing.assert_array_equal(sp.Embedder(NAME).encode("we left"), expected)


def test_a_finished_model_that_another_library_cached_needs_no_network(hub):
    tiny.write(hub.source, head=tiny.TOKENS, labels=["X", "Y"])
    for file in ("config.json", "model.safetensors", "tokenizer.json"):
        hub.hf_hub_download(NAME, file)
    hub.error = ConnectionError("no route")
    assert sp.Tagger.from_pretrained(NAME).classes_ == ["X", "Y"]


def test_a_deleted_file_is_fetched_again(hub):
    expected = sp.Embedder(NAME).encode("we left")
    (hub.repository / "snapshots" / "commit-of-main" / "modules.json").unlink()
    np.testing.assert_array_equal(sp.Embedder(NAME).encode("we left"), expected)


def test_weights_are_not_fetched_for_what_is_refused(hub):
    tiny.edit(hub.source / "config.json", model_type="t5")
    with pytest.raises(ValueError, match=f"{NAME}: .*'t5'"):
        sp.Embedder(NAME)
    assert "model.safetensors" not in hub.calls


def test_errors_take_one_line(hub, tmp_path):
    hub.error = RuntimeError("no route\nand a page\nof advice")
    with pytest.raises(OSError, match=rf"^{NAME}: .*cannot be downloaded \(no route\)$"):
        sp.Embedder(NAME)
    hub.error.response = types.SimpleNamespace(status_code=404)
    with pytest.raises(FileNotFoundError, match=f"^{NAME} at 'v9': .*no such model"):
        sp.Tagger.from_pretrained(NAME, revision="v9")
    with pytest.raises(FileNotFoundError, match="give its owner too"):
        sp.Embedder("model")
    with pytest.raises(FileNotFoundError, match="No such folder"):
        sp.Reranker(tmp_path / "absent")
    with pytest.raises(ValueError, match="got a file"):
        sp.Embedder(hub.source / "model.safetensors")
    with pytest.raises(ValueError, match="revision"):
        sp.Embedder(hub.source, revision="v2")
    with pytest.raises(TypeError, match="name"):
        sp.Embedder(None)


def test_a_missing_extra_gives_the_pip_line(hub, monkeypatch):
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    with pytest.raises(ImportError, match=r"pip install 'sequenceprocessing\[pretrained\]'"):
        sp.Embedder(hub.source)


def cache(hub, *files):
    for file in (
        "config.json",
        "model.safetensors",
        "tokenizer.json",
        "tokenizer_config.json",
        *files,
    ):
        hub.hf_hub_download(NAME, file)


def cache_as_sentence_transformers_does(hub):
    cache(hub, "modules.json", "1_Pooling/config.json")
    for name in ("sentence_bert_config.json", "config_sentence_transformers.json"):
        tiny.edit(hub.source / name)
        hub.hf_hub_download(NAME, name)


def test_a_cached_copy_that_may_lack_settings_is_refused(hub):
    cache(hub, "modules.json", "1_Pooling/config.json")
    hub.error = ConnectionError("no route")
    with pytest.raises(ValueError, match=r"cached copy has no sentence_bert_config\.json"):
        sp.Embedder(NAME)
    absent = hub.repository / ".no_exist" / "commit-of-main"
    absent.mkdir(parents=True)
    (absent / "sentence_bert_config.json").touch()
    with pytest.raises(ValueError, match=r"no config_sentence_transformers\.json"):
        sp.Embedder(NAME)
    (absent / "config_sentence_transformers.json").touch()
    np.testing.assert_array_equal(
        sp.Embedder(NAME).encode("we"), sp.Embedder(hub.source).encode("we")
    )


def test_the_list_of_files_that_snapshot_download_keeps(hub):
    cache(hub, "modules.json", "1_Pooling/config.json")
    hub.error = ConnectionError("no route")
    listed = hub.repository / "trees" / "commit-of-main.json"
    tiny.edit(listed, files={"modules.json": {}, "sentence_bert_config.json": {}})
    with pytest.raises(ValueError, match=r"cached copy has no sentence_bert_config\.json"):
        sp.Embedder(NAME)
    tiny.edit(listed, files={"modules.json": {}})
    np.testing.assert_array_equal(
        sp.Embedder(NAME).encode("we"), sp.Embedder(hub.source).encode("we")
    )


def test_a_hub_that_stalls_is_not_waited_for(hub, monkeypatch):
    cache_as_sentence_transformers_does(hub)
    answered = threading.Event()
    monkeypatch.setattr(
        tiny.peer("huggingface_hub"), "list_repo_files", lambda *_, **__: answered.wait(600)
    )
    monkeypatch.setattr("sequenceprocessing._checkpoints.hub.PATIENCE", 0.01)
    found = sp.Embedder(NAME).encode("we")
    answered.set()
    np.testing.assert_array_equal(found, sp.Embedder(hub.source).encode("we"))


def test_a_hub_that_stalls_is_given_up_with_nothing_cached(hub, monkeypatch):
    answered = threading.Event()
    monkeypatch.setattr(
        tiny.peer("huggingface_hub"), "list_repo_files", lambda *_, **__: answered.wait(600)
    )
    monkeypatch.setattr("sequenceprocessing._checkpoints.hub.LONGEST_WAIT", 0.01)
    with pytest.raises(OSError, match=r"cannot be downloaded \(TimeoutError\)"):
        sp.Embedder(NAME)
    answered.set()


def test_one_file_of_a_newer_commit(hub):
    cache_as_sentence_transformers_does(hub)
    tiny.edit(hub.repository / "snapshots" / "newer" / "config.json", model_type="bert")
    (hub.repository / "refs" / "main").write_text("newer")
    hub.error = ConnectionError("no route")
    with pytest.warns(UserWarning, match="cached commit commit-of-main"):
        found = sp.Embedder(NAME).encode("we")
    np.testing.assert_array_equal(found, sp.Embedder(hub.source).encode("we"))


@pytest.mark.parametrize("status", [401, 403])
def test_a_gated_repository(hub, status):
    hub.error = RuntimeError()
    hub.error.response = types.SimpleNamespace(status_code=status)
    with pytest.raises(FileNotFoundError, match=r"gated.*HF_TOKEN"):
        sp.Embedder(NAME)
