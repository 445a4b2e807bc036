"""Files that one system saves open on another, answer alike, and are saved again to the byte.

python exchange.py write|read FOLDER [CHECKPOINT]
"""

import json
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np

import sequenceprocessing as sp

WORDS = [["to", "İzmir"], ["from", "東京", "😀"]] * 8
TAGS = [["O", "B-şehir"], ["O", "B-şehir", "O"]] * 8
TEXTS = ["I lost my card", "Zoë asks the euro's rate in 東京"] * 4
INTENTS = ["card", "döviz"] * 4
TINY = (
    Path(__file__).resolve().parents[1] / "fixtures/version2/pretrained/embedder-mpnet.safetensors"
)


def answers(folder, checkpoint):
    found = {
        "tagger": sp.Tagger.load(folder / "tägger 模型").predict_proba(WORDS)[1],
        "program": sp.Program.load(folder / "program").run({"x": np.eye(3, 40)}),
        "tuned": sp.Classifier.load(folder / "tuned").predict_proba(TEXTS),
        "exported": sp.Classifier.from_pretrained(folder / "exported").predict_proba(TEXTS),
        "checkpoint": sp.Embedder(checkpoint).encode(TEXTS),
    }
    return {name: cells.tolist() for name, cells in found.items()}


def tagged(folder):
    command = [sys.executable, "-m", "sequenceprocessing", "tag", folder / "tägger 模型"]
    return subprocess.check_output(command, input="to İzmir\r\nfrom 東京 😀\n".encode())


def write(folder, checkpoint):
    sp.Tagger().fit(WORDS, TAGS).save(folder / "tägger 模型")
    g = sp.Graph()
    weight = g.parameter("w", sp.init.xavier_uniform((40, 5)))
    g.compile(sp.Softmax()(g.input("x", (None, 40)) @ weight)).save(folder / "program")
    sp.Classifier(pretrained=checkpoint).fit(TEXTS, INTENTS, epochs=1).save(folder / "tuned")
    sp.Classifier.load(folder / "tuned").save_pretrained(folder / "exported")
    (folder / "answers.json").write_text(json.dumps(answers(folder, checkpoint)), "utf-8")
    (folder / "tagged.txt").write_bytes(tagged(folder))


def contents(folder):
    files = filter(Path.is_file, folder.rglob("*"))
    return {path.relative_to(folder): path.read_bytes() for path in files}


def read(folder, checkpoint):
    expected = json.loads((folder / "answers.json").read_bytes())
    for name, cells in answers(folder, checkpoint).items():
        np.testing.assert_allclose(cells, expected[name], rtol=0, atol=2e-5, err_msg=name)
    lines = "to/O İzmir/B-şehir\nfrom/O 東京/B-şehir 😀/O\n"
    assert tagged(folder) == (folder / "tagged.txt").read_bytes() == lines.encode()
    before = contents(folder)
    sp.Tagger.load(folder / "tägger 模型").save(folder / "tägger 模型")
    tuned = sp.Classifier.load(folder / "tuned")
    tuned.save(folder / "tuned")
    tuned.save_pretrained(folder / "exported")
    after = contents(folder)
    changed = [name for name in {*before, *after} if before.get(name) != after.get(name)]
    assert not changed, changed
    print(f"{sys.platform} read {len(before)} files {folder.name}, and saved the same bytes")


if __name__ == "__main__":
    action, name, *named = sys.argv[1:]
    warnings.simplefilter("ignore", UserWarning)  # the tiny model cuts texts, and learns little
    Path(name).mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as tiny:
        sp.Embedder.load(TINY).save_pretrained(tiny)
        {"write": write, "read": read}[action](Path(name), named[0] if named else tiny)
