"""Checks a wheel. Then runs the README's examples elsewhere, from it and from a git URL.

    python tests/packaged.py WHEEL

The git URL gives what is committed. The examples that download need the Hugging Face hub.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import urllib.request
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
EXTRAS = "pretrained,onnx,dask,serve"

INSTALLED = """
import ctypes, pathlib, sys, sequenceprocessing as sp
package = pathlib.Path(sp.__file__).resolve().parent
assert pathlib.Path(sys.prefix).resolve() in package.parents and (package / "py.typed").exists()
native = ctypes.CDLL(str(next(package.glob("_native*.so"))))
assert hasattr(native, "PyInit__native")
assert not any(hasattr(native, name) for name in open(sys.argv[1]).read().split())
sp.Tagger().fit([["to", "oslo"]] * 9, [["O", "B-to"]] * 9).save("model")
"""
WITHOUT_EXTRAS = """
import sequenceprocessing as sp
tagger = sp.Tagger.load("model")
for extra, call in {
    "pretrained": lambda: sp.Embedder("sentence-transformers/all-MiniLM-L6-v2"),
    "onnx": lambda: tagger.to_onnx("model.onnx"),
    "dask": lambda: sp.distributed.apply(tagger, "predict", None),
    "serve": lambda: sp.server.create_app({"tagger": tagger}),
}.items():
    try:
        call()
    except ImportError as error:
        assert f"pip install 'sequenceprocessing[{extra}]'" in str(error), error
    else:
        raise AssertionError(f"{extra} is installed")
"""
WITH_EXTRAS = """
import dask.bag, onnx, sequenceprocessing as sp
tagger = sp.Tagger.load("model")
tagger.to_onnx("model.onnx")
onnx.checker.check_model("model.onnx")
labels = sp.distributed.apply(tagger, "predict", dask.bag.from_sequence([["to", "oslo"]]))
assert labels.compute(scheduler="threads") == [["O", "B-to"]]
"""


def check_contents(wheel):
    assert re.search(r"-cp39-abi3-.*manylinux_2_17_", wheel.name), wheel.name
    assert wheel.stat().st_size < 2_000_000
    folders = [ROOT, sys.base_prefix + "/lib", tempfile.gettempdir() + "/"]
    with zipfile.ZipFile(wheel) as archive:
        for name in archive.namelist():
            contents = archive.read(name)
            assert not [folder for folder in folders if os.fsencode(folder) in contents], name
    print(f"{wheel.name} has {wheel.stat().st_size:,} bytes, and no build path")


class Elsewhere:
    """A new environment in an empty folder."""

    def __init__(self, folder):
        self.folder = folder
        shutil.copytree(ROOT / "examples", folder / "examples")
        subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)

    def run(self, program, *arguments, **options):
        command = [self.folder / "venv" / "bin" / program, *arguments]
        return subprocess.run(command, cwd=self.folder, check=True, text=True, **options)

    def install(self, wheel, extras=""):
        self.run("pip", "install", "--quiet", "--force-reinstall", "--no-deps", wheel)
        self.run("pip", "install", "--quiet", f"{wheel}[{extras}]" if extras else wheel)

    def from_git(self):
        """Unoptimised, since the wheel has shown that the optimiser copes, and that is the cost."""
        environment = {**os.environ, "SEQUENCEPROCESSING_CFLAGS": "-O0"}
        self.run("pip", "wheel", "--quiet", "--no-deps", f"git+{ROOT.as_uri()}", env=environment)
        return next(self.folder.glob("*.whl"))

    def without_compiler(self):
        command = [self.folder / "venv/bin/pip", "wheel", "--no-deps", f"git+{ROOT.as_uri()}"]
        environment = {**os.environ, "CC": "absent-cc"}
        result = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True)
        assert result.returncode and b"needs gcc or clang" in result.stderr + result.stdout

    def readme(self, fence):
        page = (ROOT / "README.md").read_text("utf-8")
        blocks = re.findall(rf"^```{fence}\n(.*?)^```$", page, re.DOTALL | re.MULTILINE)
        assert blocks
        (self.folder / "examples.txt").write_text("\n".join(blocks), "utf-8")
        self.run("python", "-I", "-m", "doctest", "-o", "ELLIPSIS", "examples.txt")

    def without_extras(self, wheel):
        self.install(wheel)
        self.run("python", "-I", "-c", INSTALLED, ROOT / "tests" / "public_c.txt")
        self.run("python", "-I", "-c", WITHOUT_EXTRAS)
        tagged = self.run(
            "sequenceprocessing", "tag", "model", input="to oslo\n", stdout=subprocess.PIPE
        )
        assert tagged.stdout == "to/O oslo/B-to\n"
        self.readme("pycon")

    def serve(self):
        command = [self.folder / "venv/bin/sequenceprocessing", "serve", "model", "--port", "0"]
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with subprocess.Popen(command, cwd=self.folder, stderr=subprocess.PIPE, text=True) as own:
            try:
                url = own.stderr.readline().split()[-1]
                assert b"function highlighted" in opener.open(url, timeout=60).read()
                found = opener.open(f"{url}/extract", b'{"inputs": "to oslo"}', 60)
                assert [entity["text"] for entity in json.load(found)["entities"]] == ["oslo"]
            finally:
                own.terminate()
        assert own.returncode == 0

    def with_extras(self, wheel):
        self.install(wheel, EXTRAS)
        self.run("python", "-I", "-c", WITH_EXTRAS)
        self.serve()
        self.readme("pycon(?: hub)?")


def main(wheel):
    check_contents(wheel)
    with tempfile.TemporaryDirectory() as folder:
        elsewhere = Elsewhere(Path(folder))
        elsewhere.without_compiler()
        wheels = {"the wheel": wheel, "the git URL": elsewhere.from_git()}
        for check in (elsewhere.without_extras, elsewhere.with_extras):
            for source, built in wheels.items():
                check(built)
                print(f"from {source}, {check.__name__.replace('_', ' ')}: the examples run")


if __name__ == "__main__":
    (name,) = sys.argv[1:]
    main(Path(name).resolve())
