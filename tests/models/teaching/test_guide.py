"""The guide to few labels, on real weights. The test is the one who fills in the spreadsheet."""

import csv
import doctest
import re
import shlex
import shutil
import subprocess
import sys

import pytest
from served import Server
from support import ROOT, checkpoint, posix

PAGE = (ROOT / "docs" / "few-labels.md").read_text("utf-8")
pytestmark = pytest.mark.heavy


@pytest.fixture(autouse=True)
def _beside_the_examples(tmp_path, monkeypatch):
    checkpoint("sentence-transformers/all-MiniLM-L6-v2")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


def blocks(language):
    return "".join(re.findall(rf"^```{language}\n(.*?)^```$", PAGE, re.DOTALL | re.MULTILINE))


def steps(language):
    return re.findall(r"^\$ (.*)\n((?:[^$\n].*\n)*)", blocks(language), re.MULTILINE)


def assert_shown(expected, found):
    assert doctest.OutputChecker().check_output(expected, found, doctest.ELLIPSIS), found


def fill_in():
    with open("examples/tickets.csv", newline="") as gold, open("tickets.csv", newline="") as file:
        answers, (header, *rows) = dict(csv.reader(gold)), csv.reader(file)
    with open("tickets.csv", "w", newline="") as file:
        filled = [[text, mark and answers[text], mark] for text, _, mark in rows]
        csv.writer(file).writerows([header, *filled])


@posix
def test_from_names_to_a_served_router():
    program = f"{shlex.quote(sys.executable)} -m sequenceprocessing"
    prelude = f'set -e; sequenceprocessing() {{ {program} "$@"; }}\n'
    for command, expected in steps("console hub"):
        if re.match(r"\w+=", command):
            prelude += command + "\n"
        assert_shown(
            expected, subprocess.check_output(["bash", "-c", prelude + command], text=True)
        )
        if "--mark" in command:
            fill_in()
    (serve, _), (curl, expected) = steps("console served")
    _, address, _, body = shlex.split(curl)
    with Server(*serve.split()[2:-1]) as server:
        reply = server.ask(address.removeprefix("localhost:8080"), body.encode())
    assert_shown(expected, reply.content.decode() + "\n")


def test_in_python():
    test = doctest.DocTestParser().get_doctest(blocks("pycon hub"), {}, "few-labels.md", None, 0)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test)
    assert attempted and not failed
