"""The docs' examples, against the server that their own command starts."""

import doctest
import re

import pytest
from served import Server
from support import ROOT, checkpoint, needed


@pytest.mark.heavy
def test_the_examples_in_the_docs(monkeypatch):
    for module in ("openai", "cohere"):
        needed(module)
    page = (ROOT / "docs" / "server.md").read_text("utf-8")
    (command,) = re.findall(r"^sequenceprocessing serve (.*)", page, re.MULTILINE)
    for name in re.findall(r"=(\S+)", command):
        checkpoint(name)
    source = "\n".join(re.findall(r"^```pycon served\n(.*?)^```$", page, re.DOTALL | re.MULTILINE))
    with Server(*command.split()) as server:
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.setenv(name, "127.0.0.1")
        source = source.replace("http://127.0.0.1:8080", server.url)
        test = doctest.DocTestParser().get_doctest(source, {}, "server.md", None, 0)
        failed, attempted = doctest.DocTestRunner().run(test)
    assert attempted and not failed
