"""Corpus files as people have them."""

import io
import unicodedata

import pytest

import sequenceprocessing as sp
from sequenceprocessing._text.reading import read_blocks

EXPECTED = [
    sp.Sentence(["#rain", "café", "#"], ["X", "NOUN", "SYM"]),
    sp.Sentence(["10\u00a0000", "İz"], ["NUM", "NOUN"]),
]


def row(number, word, label="_"):
    return "\t".join([number, word, "_", label, "x" + label, *"_____"])


TEXTS = {
    "starlang": "<S>\n#rain X\ncafé NOUN\n# SYM\n</S>\n<S>\n10\u00a0000 NUM\nİz NOUN\n</S>\n",
    "spaces": "#rain X\ncafé  NOUN\n# SYM\n\n10\u00a0000 NUM\nİz NOUN\n",
    "tabs": "-DOCSTART- -X- O\n\n#rain\ta\tX\ncafé\tb\tNOUN\n#\tc\tSYM\n\n"
    "10\u00a0000\td\tNUM\nİz\te\tNOUN\n",
    "conllu": "\n".join(
        [
            "# sent_id = 1",
            row("1-2", "#raincafé"),
            row("1", "#rain", "X"),
            row("2", "café", "NOUN"),
            row("2.1", "ghost"),
            row("3", "#", "SYM"),
            "",
            "# text = two",
            row("1", "10\u00a0000", "NUM"),
            row("2", "İz", "NOUN"),
            "",
        ]
    ),
}
VARIANTS = {
    "plain": str.encode,
    "BOM": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    **{
        name: lambda text, name=name: text.encode(name)
        for name in ("utf-16", "utf-16-le", "utf-16-be", "utf-32")
    },
    "trailing spaces": lambda text: text.replace("\n", " \t \n").encode(),
    "blank lines": lambda text: (
        "\n" * 500 + text.replace("\n\n", "\n\n\n").replace("</S>", "</S>\n") + "\n\n"
    ).encode(),
    "no final newline": lambda text: text.rstrip().encode(),
    "decomposed": lambda text: unicodedata.normalize("NFD", text).encode(),
}


@pytest.fixture
def read(tmp_path):
    def read(data, *arguments, **options):
        path = tmp_path / "corpus.txt"
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        return sp.read_corpus(path, *arguments, **options)

    return read


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("name", TEXTS)
def test_variants_change_nothing(name, variant, read):
    assert read(VARIANTS[variant](TEXTS[name])) == EXPECTED


@pytest.mark.parametrize(
    ("text", "options", "words", "labels"),
    [
        (TEXTS["tabs"], {"column": 1}, EXPECTED[0].words, ["a", "b", "c"]),
        (TEXTS["conllu"], {"column": "xpos"}, EXPECTED[0].words, ["xX", "xNOUN", "xSYM"]),
        ("1 a O\n2 b O\n", {"word_column": 1}, ["a", "b"], ["O", "O"]),
        ("New York\tB-LOC\n", {}, ["New York"], ["B-LOC"]),
        ("the det\ncat noun\n", {}, ["the", "cat"], ["det", "noun"]),
        ("one\ntwo\n\nthree\n", {}, ["one", "two"], None),
        ("show me flights\nto the USA please\n", {}, ["show", "me", "flights"], None),
        ("fly\u00a0to oslo\n", {}, ["fly", "to", "oslo"], None),
        ("fly me to NYC\n", {}, ["fly", "me", "to", "NYC"], None),
        ("send an E-mail\n", {}, ["send", "an", "E-mail"], None),
        ("cat NOUN\n", {}, ["cat"], ["NOUN"]),
        ("a O\nb O\n", {"format": "text"}, ["a", "O"], None),
        (row("1", "bare"), {}, ["bare"], None),
    ],
)
def test_columns_and_plain_text(text, options, words, labels, read):
    assert read(text, **options)[0] == sp.Sentence(words, labels)


def test_a_label_for_the_sentence(read):
    assert read("<S> GOOD\nfine \n</S>\n")[:1] == [sp.Sentence(["fine"], label="GOOD")]


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        ("", "empty"),
        ("\n \n", "empty"),
        ("<S>\n</S>\n", "empty"),
        ("<S>\na O\n", "line 1: .*no </S>"),
        ("<S>\na O\n<S>\n", "line 3: <S> comes before"),
        ("<S>\na O\n</S>\nb O\n", "line 4: expected <S>"),
        ("a O\n</S>\n", "line 1: expected <S>"),
        ("<S>\na O\nb\n</S>", "line 3: some words"),
        ("<S>\na b O\n</S>", "line 2: expected a word and"),
        ("a O\nb\nc O\n", "line 2: expected 2 column"),
        ("a\nb O\nc O\n", "line 1: expected 2 column"),
        ("a\tO\n\tO\nc\tO\n", "line 2: expected 2"),
        (row("1", "a") + "\n" + row("1", "b"), "line 2: expected the id 2"),
        ("# text = a\n1 a _ X", "line 2: expected 10 fields"),
        (b"a O\ncaf\xe9 O\n", "line 2: not valid utf-8"),
        (b"a O\n" * 99 + b"\0", "line 100: a zero byte"),
        ("a O\n".encode("utf-16")[:-1], "cut short"),
        pytest.param(
            "a O\n" * 100_001, "line 100001: .*limit of 100,000 words", id="long sentence"
        ),
        pytest.param("a" * 1_000_001, "line 1: .*limit of 1,000,000", id="long line"),
    ],
)
def test_what_is_broken_gets_the_file_the_line_and_the_cause(data, complaint, read):
    with pytest.raises(sp.CorpusError, match=f"corpus.txt: .*{complaint}"):
        read(data)


def test_missing_and_huge_files(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        sp.read_corpus(tmp_path / "absent")
    with open(tmp_path / "huge", "wb") as file:
        file.truncate(2**30 + 1)
    with pytest.raises(sp.CorpusError, match=r"huge: .* past the limit"):
        sp.read_corpus(tmp_path / "huge")


def rewritten(text, label):
    blocks = read_blocks(io.BufferedReader(io.BytesIO(text.encode())), "text")[1]
    return "".join(
        line + "\n" for block in blocks for line in block.write([label] * len(block.sentence or ()))
    )


@pytest.mark.parametrize("name", TEXTS)
def test_writing_back_keeps_every_line(name, read):
    text = rewritten(TEXTS[name], "NEW")
    assert read(text) == [sp.Sentence(s.words, ["NEW"] * len(s)) for s in EXPECTED]
    changed = [new for old, new in zip(TEXTS[name].splitlines(), text.splitlines()) if old != new]
    assert len(changed) == 5 and text.count("\n") == TEXTS[name].count("\n")


@pytest.mark.parametrize("name", TEXTS)
def test_fuzzed_files_are_read_or_refused(name, read, rng):
    pieces, outcomes = (
        [
            b"",
            b"\n",
            b"\t",
            b" ",
            b"<S>",
            b"</S>",
            b"#",
            b"\xff\xfe",
            b"\0",
            b"\r",
            b"1",
            b"\xc3",
            "²".encode(),
        ],
        set(),
    )
    for _ in range(400):
        data = bytearray(TEXTS[name].encode())
        for _ in range(rng.integers(1, 4)):
            start = rng.integers(len(data) + 1)
            data[start : start + rng.integers(6)] = pieces[rng.integers(len(pieces))]
        try:
            corpus = read(bytes(data))
        except sp.CorpusError as error:
            outcomes.add("corpus.txt" in str(error))
        else:
            assert all(word.strip(" \t") for sentence in corpus for word in sentence.words)
            outcomes.add("read")
    assert outcomes == {True, "read"}
