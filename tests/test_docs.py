"""The examples in the README, the docs and examples/ run, and print what they say."""

import doctest
import re
import shlex
import subprocess
import sys

import pytest
from support import ROOT, posix, python

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
OPTIONAL = {"shipping.md": ("onnx", "onnxruntime", "dask")}  # what a page's examples need
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```$", page.read_text("utf-8"), re.DOTALL | re.MULTILINE
    )


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "pycon")], ids=lambda page: page.name
)
def test_python_examples(page, tmp_path, monkeypatch):
    for module in OPTIONAL.get(page.name, ()):
        pytest.importorskip(module)
    monkeypatch.chdir(tmp_path)
    test = doctest.DocTestParser().get_doctest(
        "\n".join(blocks(page, "pycon")), {"__name__": "docs"}, page.name, None, 0
    )
    assert doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test).failed == 0


@posix
def test_shell_examples(tmp_path):
    program = f"{shlex.quote(sys.executable)} -m sequenceprocessing"
    prelude = f'set -e; sequenceprocessing() {{ {program} "$@"; }}\n'
    transcript = "".join(blocks(ROOT / "docs" / "command-line.md", "console"))
    for command, expected in re.findall(r"^\$ (.*)\n((?:[^$\n].*\n)*)", transcript, re.MULTILINE):
        found = subprocess.check_output(["bash", "-c", prelude + command], cwd=tmp_path, text=True)
        assert doctest.OutputChecker().check_output(expected, found, doctest.ELLIPSIS), found


def test_c_example(tmp_path):
    library = ROOT / "build" / "c" / "libsequenceprocessing.a"
    if not library.exists():
        pytest.skip("needs the C library: run make")
    (source,) = blocks(ROOT / "docs" / "c-library.md", "c")
    (tmp_path / "example.c").write_text(source, "utf-8")
    flags = ["-std=c11", "-Wall", "-Wextra", "-Werror", f"-I{ROOT / 'csrc'}"]
    subprocess.run(
        ["cc", *flags, "example.c", library, "-lm", "-pthread"], cwd=tmp_path, check=True
    )
    assert subprocess.check_output([tmp_path / "a.out"], text=True) == "9 6\n"


@pytest.mark.source
@each_page
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text("utf-8")):
        assert (page.parent / link).exists()
    for link, anchor in re.findall(r"\]\(([^)#:]*)#([^)]+)\)", page.read_text("utf-8")):
        headings = re.findall(
            r"^#+ (.*)", (page.parent / (link or page)).read_text("utf-8"), re.MULTILINE
        )
        assert anchor in [re.sub(r"[^\w -]", "", own.lower()).replace(" ", "-") for own in headings]
    assert page == PAGES[0] or f"docs/{page.name}" in PAGES[0].read_text("utf-8")


def test_nearest_neighbours_and_viterbi():
    assert (
        python(ROOT / "examples" / "nearest_and_viterbi.py").stdout
        == "nearest: [3, 141, 592]\nbest path: dry wet wet\n"
    )


@pytest.mark.heavy
def test_encoder_decoder():
    lines = python(ROOT / "examples" / "encoder_decoder.py").stdout.splitlines()
    assert lines == ["[3, 1, 4, 1, 5] -> [5, 1, 4, 1, 3]", "[2, 7, 8] -> [8, 7, 2]"]
