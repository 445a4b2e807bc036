"""The layout of a file is found, checked and shown, or else the error says what settles it."""

import csv
import io
import json

import pytest
from support import corpus

import sequenceprocessing as sp
from sequenceprocessing._text.layout import Request
from sequenceprocessing._text.reading import read_blocks

S = sp.Sentence
OSLO = S(["to", "Oslo"], ["O", "B-LOC"])
HOME = S(["go", "home"], ["O", "O"])
REVIEWS = [("good room", "pos"), ("bad food", "neg"), ("fine view", "pos")]


def conllu(*rows, more=""):
    """Rows of (form, upos, xpos, feats, misc)."""
    return "".join(
        f"{i}\t{form}\t_\t{upos}\t{xpos}\t{feats}\t0\t_\t_\t{misc}{more.format(upos)}\n"
        for i, (form, upos, xpos, feats, misc) in enumerate(rows, 1)
    )


TREE = conllu(("to", "ADP", "IN", "_", "_"), ("Oslo", "PROPN", "NNP", "N=S", "a=b|name=B-LOC"))


def written(text, answer, **request):
    stream = io.BufferedReader(io.BytesIO(text.encode()))
    blocks = read_blocks(stream, "text", Request(**request, tagging=True))[1]
    lines = [line for b in blocks for line in b.write(answer if b.sentence else "O")]
    return "".join(line + "\n" for line in lines)


@pytest.mark.parametrize(
    "text",
    [
        "1\tto\tO\n2\tOslo\tB-LOC\n\n1\tgo\tO\n2\thome\tO\n",
        "1 to O\n2 Oslo B-LOC\n1 go O\n2 home O\n",
        "O\tto\nB-LOC\tOslo\n\nO\tgo\nO\thome\n",
        "to\t\tO\nOslo\tB-LOC\n\ngo\t\tO\nhome\tO\n",
        "word\ttag\nto\tO\nOslo\tB-LOC\n\ngo\tO\nhome\tO\n",
        "Token NER\n\nto O\nOslo B-LOC\n\nToken NER\ngo O\nhome O\n",
        "tag\tword\tnote\nO\tto\t-\nB-LOC\tOslo\t-\n\nO\tgo\t-\nO\thome\t-\n",
        "Wort\tEtikett\nto\tO\nOslo\tB-LOC\n\ngo\tO\nhome\tO\n",
        "My corpus\nto O\nOslo B-LOC\n\ngo O\nhome O\n",
        "Places\n\nto\tO\nOslo\tB-LOC\n\ngo\tO\nhome\tO\n",
        "Places of 2024, second batch\n\nWord\tTag\nto\tO\nOslo\tB-LOC\n\ngo\tO\nhome\tO\n",
        '"to"\t"O"\n"Oslo"\t"B-LOC"\n\n"go"\t"O"\n"home"\t"O"\n',
        '"to" "O"\n"Oslo" "B-LOC"\n\n"go" "O"\n"home" "O"\n',
        "to\tO\r\r\nOslo\tB-LOC\r\r\n\r\r\ngo\tO\r\r\nhome\tO\r\r\n",
        "# sent_id = 1\nto O\nOslo B-LOC\n\n# sent_id = 2\ngo O\nhome O\n",
        "# text = to Oslo\n1\tto\tO\n2\tOslo\tB-LOC\n\n# text = go home\n1\tgo\tO\n2\thome\tO\n",
        "# id a1 domain=en\nto _ _ O\nOslo _ _ B-LOC\n\n# id a2\tdomain=en\ngo _ _ O\nhome _ _ O\n",
        "# first\nto\tO\nOslo\tB-LOC\n\n# the second\ngo\tO\nhome\tO\n",
        "# global.columns = ID FORM NER\n1\tto\tO\n2\tOslo\tB-LOC\n\n1\tgo\tO\n2\thome\tO\n",
        "sentence_id\tword\ttag\n1\tto\tO\n1\tOslo\tB-LOC\n2\tgo\tO\n2\thome\tO\n",
        "sentence_id;word;tag\n1;to;O\n;;\n1;Oslo;B-LOC\n\n2;go;O\n2;home;O\n",
        "1\tto\tO\n1\tOslo\tB-LOC\n2\tgo\tO\n2\thome\tO\n",
        "s1,1,to,O\ns1,2,Oslo,B-LOC\ns2,1,go,O\ns2,2,home,O\n",
        "Sentence #,Word,POS,Tag\nSentence: 1,to,TO,O\n,Oslo,NN,B-LOC\n"
        "Sentence: 2,go,V,O\n,home,NN,O",
        ",id,word,label\n0,7,to,O\n1,7,Oslo,B-LOC\n2,8,go,O\n3,8,home,O\n",
        "1 to O\n2 Oslo B-LOC\n\n3 go O\n3 home O\n",
        "1 to O\n1 Oslo B-LOC\n2 go O\n2 home O\n",
        "sentence_id word tag\n1 to O\n1 Oslo B-LOC\n2 go O\n2 home O\n",
        "doc,sentence,word,tag\na,0,to,O\na,0,Oslo,B-LOC\nb,0,go,O\nb,0,home,O\n",
        "doc,word,tag\n7,to,O\n7,Oslo,B-LOC\n\n7,go,O\n7,home,O\n",
        "word,tag\nto,O\nOslo,B-LOC\n,\ngo,O\nhome,O\n",
        "to,O\nOslo,B-LOC\n\ngo,O\nhome,O\n",
        '{"tokens": ["to", "Oslo"], "pos_tags": [1, 2], "ner_tags": ["O", "B-LOC"]}\n'
        '{"tokens": ["go", "home"], "pos_tags": [1, 2], "ner_tags": ["O", "O"]}\n',
        '{"text": "to Oslo", "label": [[3, 7, "LOC"]]}\n\n{"text": "go home", "label": []}',
        '{"text": "to Oslo", "tokens": ["to", "Oslo"], "spans": [[3, 7, "LOC"]]}\n'
        '{"text": "go home", "tokens": ["go", "home"], "spans": []}',
        '{"text": "to Oslo", "tokens": [{"id": 0}], '
        '"spans": [{"start": 3, "end": 7, "label": "LOC"}]}\n'
        '{"text": "go home"}\n{"text": "go", "spans": [[0, 2, "LOC"]], "answer": "reject"}',
    ],
)
def test_words_however_they_are_laid_out(text, read):
    assert read(text) == [OSLO, HOME]


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize(
    ("top", "row"),
    [
        ("text|label\n", "{t}|{l}"),
        ("LABEL|Text\n", "{l}|{t}"),
        ("id|text|label\n", "{i}|{t}|{l}"),
        ("|review|sentiment|\n", "{i}|{t}|{l}|"),
        ("Reviews of May||\n||\nid|text|label\n", "{i}|{t}|{l}\n||"),
        ("Exported 1 May, 2024\ntext|label\n", "{t}|{l}\n"),
        ('"text"|"label"\n', '"{t}"|"{l}"'),
        ("text|stars|label\n", "{t}|5|{l}"),
        ("id|Kommentar|Urteil\n", "{i}|{t}|{l}"),
        ("0|1\n", "{t}|{l}"),
        ("|0|1\n", "{i}|{t}|{l}"),
        ("Class Index|Description\n", "{l}|{t}"),
        ("text|blood|label\n", "{t}|O|{l}"),
        ("text|intent|slots\n", "{t}|{l}|O B-x"),
        ("", "{t}|{l}"),
        ("", "{l}|{t}"),
        ("", "{i}|{l}|{t}"),
    ],
)
def test_texts_however_they_are_laid_out(top, row, delimiter, read):
    rows = [row.format(i=i, t=text, l=label) + "\n" for i, (text, label) in enumerate(REVIEWS, 1)]
    found = read((top + "".join(rows)).replace("|", delimiter))
    assert found.format == "csv" and [(s.text, s.label) for s in found] == REVIEWS
    assert found[0].words == ["good", "room"]


def test_a_header_with_names_of_its_own(read):
    rows = "".join(f"{text} here;{label}\n" for text, label in REVIEWS * 2)
    assert len(read("Kommentar;Urteil\n" + rows)) == 6
    assert len(read("Kommentar;Urteil\n" + rows, header=False, format="csv")) == 7
    assert read("Was er sagt;Wie\n" + rows, header=True).column == "Wie"


@pytest.mark.parametrize("delimiter", ",\t")
@pytest.mark.parametrize(
    ("top", "row"), [("", "{w}|{t}|{n}"), ("word|tag|doc\n", "{w}|{t}|{n}"), ("", "{n}|{w}|{t}")]
)
@pytest.mark.parametrize("names", ["123", "abc"])
def test_sentences_are_told_apart_by_any_column(top, row, names, delimiter, read):
    sentence = S(["go", "to", "Oslo"], ["O", "O", "B-LOC"])
    pairs = list(zip(sentence.words, sentence.labels))
    rows = [row.format(w=word, t=tag, n=name) + "\n" for name in names for word, tag in pairs]
    assert read((top + "".join(rows)).replace("|", delimiter)) == [sentence] * 3


@pytest.mark.parametrize("delimiter", ",\t")
@pytest.mark.parametrize(
    ("top", "rows"),
    [
        ("url|label", [("http://a.com", "good"), ("http://b.com", "bad")]),
        ("sequence|class", [("ACGT", "0"), ("TTGA", "1")]),
        ("text|label", [("a film to miss", "B-movie"), ("a book to load", "E-book")]),
        ("label|text", [("good room", "__label__a"), ("bad food", "__label__b")]),
    ],
)
def test_texts_that_look_like_something_else(top, rows, delimiter, read):
    lines = ["|".join(row[::-1] if top.startswith("label") else row) for row in rows]
    found = read("\n".join([top, *lines]).replace("|", delimiter))
    assert [(s.text, s.label) for s in found] == rows


def test_what_is_above_the_data(read):
    rows = "".join(f"{text} here,{label}\n" for text, label in REVIEWS * 2)
    assert read("Reviews, May\n\nKommentar,Urteil\n" + rows) == read(rows)
    assert read("| text | label |\n|---|:--|\n| a b | x |\n".replace(":--", ":---"))[0].label == "x"
    assert read("# newdoc\nMy treebank\n" + TREE) == read(TREE)
    assert written(written("Title\n" + TREE, "a"), "b") == "Title\n# label = b\n" + TREE


def test_one_column_of_words(read):
    assert read("word\nto\nOslo\n\ngo\n", "new.csv") == [S(["to", "Oslo"]), S(["go"])]


def test_json_labels_that_do_not_count(read):
    found = read(
        '{"text": "a", "label": "x", "entities": [], "answer": "accept"}\n'
        '{"text": "b", "label": "x", "entities": [], "answer": "ignore"}'
    )
    assert found == [S(["a"], label="x")]


ROWS = "".join(f"{text},{label}\n" for text, label in REVIEWS * 4)


@pytest.mark.parametrize(
    ("text", "doubt"),
    [
        ("What did you think?,How was the stay?\n" + ROWS, "line 1: .*a title or a header"),
        ("text,label\n" + ROWS + "Total,12\n", "line 14: .*a total"),
        ('text,label\na b,x\nc d,"x, y"\n', "line 3: 'x, y' is taken as one label"),
        ("to\to\nOslo\tb-loc\n", "line 2: the label 'b-loc' marks no span, as 'B-LOC' would"),
        ("to\tO\nOslo\tLOC-B\n", "line 2: the label 'LOC-B' marks no span, as 'B-LOC' would"),
        ("to O\nOslo B-LOC\n" * 250, "no blank line ends a sentence"),
    ],
)
def test_what_may_be_misread_is_warned_of(text, doubt, read):
    with pytest.warns(UserWarning, match=doubt):
        read(text)


def test_the_limit_of_the_csv_module_is_never_lowered(read):
    before = csv.field_size_limit(10**9)
    read('text,label\n"a b",x\n')
    assert csv.field_size_limit(before) == 10**9


def test_the_layout_is_shown_and_the_column_kept(read):
    found = read("Title\nid;Text;Label\n1;good room;pos\n")
    assert found.layout == (
        "csv with semicolons; skipping line 1; a header on line 2; "
        "texts in 'Text'; labels in 'Label'"
    )
    assert found.column == found[:1].column == (found + found).column == "Label"
    assert read(TREE, column=4).column == "xpos"


def test_cells_stay_text(read):
    texts = ["null", "NA", "007", "two\n\nlines, here", 'a "b"', "=1+1", "x" * 200_000]
    file = io.StringIO()
    csv.writer(file).writerows([("text", "label"), *((text, "01") for text in texts)])
    assert [(s.text, s.label) for s in read(file.getvalue())] == [(t, "01") for t in texts]


def test_a_lone_quote_swallows_no_row(read):
    texts = ['"good room', "bad food", 'fine view"', '"Nice" they said', '"never closed']
    assert [s.text for s in read("text\tlabel\n" + "".join(t + "\ta\n" for t in texts))] == texts
    for text in ('sent\tword\ttag\n1\t"\tO\n1\thi\tO\n1\t"\tO\n', '"\tO\nhi\tO\n""""\tO\n'):
        assert read(text)[0].words == ['"', "hi", '"']


def test_a_hash_may_be_a_word(read):
    assert read("# sent_id = 1\n# O\n#rain O\n\n#rain O\n# O\n")[0].words == ["#", "#rain"]


def test_conllu_columns(read):
    assert read(conllu(("to", "O", *"___"), ("Oslo", "B-LOC", *"___"), more="\t{}")) == [OSLO]
    assert read(TREE, column="misc:name")[0].labels == ["_", "B-LOC"]
    assert read("# text = to Oslo!\n" + TREE)[0].text == "to Oslo!"
    bare = conllu(("go", "VERB", *"___"))
    assert [s.labels for s in read(TREE + "\n" + bare, column="feats")] == [["_", "N=S"], ["_"]]
    assert read(bare, column="feats")[0].labels is None


def test_global_columns_are_followed_and_stay_first(read):
    header = "# global.columns = ID FORM UPOS XPOS LEMMA FEATS HEAD DEPREL DEPS MISC\n"
    text = header + "1\tto\tADP\tIN\tto\t_\t0\t_\t_\t_\n"
    assert read(text)[0].labels == ["ADP"] and read(text, column="xpos")[0].labels == ["IN"]
    assert written(text, ["X"]) == text.replace("ADP", "X")
    assert written(written(text, "a"), "b") == text.replace("\n1", "\n# label = b\n1")


def test_json_values_keep_their_types(read):
    records = [{"id": 9, "Text": "a\u2028b", "label": 1}, {"id": 3, "Text": "null", "label": 0}]
    found = read("\n".join(json.dumps(record, ensure_ascii=False) for record in records))
    assert [(s.text, s.label) for s in found] == [("a\u2028b", 1), ("null", 0)]
    with pytest.warns(UserWarning, match="label_names="):
        assert read('{"tokens": ["a"], "ner_tags": [3]}')[0].labels == [3]
    assert read('{"tokens": ["a"], "label": true}')[0].label is True
    sets = read('{"text": "a", "labels": []}\n{"text": "b", "labels": ["x", "y"]}')
    assert [s.label for s in sets] == [[], ["x", "y"]]


def test_a_span_that_cuts_a_word_splits_it(read):
    text = "😀 Zoe\u0308 in Oslofjord"
    record = {"text": text, "label": [[2, 6, "PER"], [10, 14, "LOC"]]}
    with pytest.warns(UserWarning, match="line 1: a span cuts a word"):
        (found,) = read(json.dumps(record))
    assert found == S(["😀", "Zo\u00eb", "in", "Oslo", "fjord"], ["O", "B-PER", "O", "B-LOC", "O"])
    assert found.text == text


def test_fasttext(read):
    assert [(s.text, s.label) for s in read("__label__a good room\nbad food __label__b\n")] == [
        ("good room", "a"),
        ("bad food", "b"),
    ]
    found = read("__label__a __label__b x\n__label__a y\nz\n")
    assert [s.label for s in found] == [["a", "b"], ["a"], []]


@pytest.mark.parametrize(
    "text",
    [
        "Hello, world\nYes, thank you\nNo, not now\n",
        "the text of a question\nis not a word list\nor so\n",
        "pay 1,000\nit costs 2,500\n",
        "text\nis the first word\n",
        "well; so be it\nfine; go on\n",
    ],
)
def test_prose_is_no_table(text, read):
    assert read(text).format == "text"


def test_one_column_of_texts(read):
    found = read('text\ngood, clean room\n"bad, cold food"\n', "new.csv")
    assert [(s.text, s.label) for s in found] == [
        ("good, clean room", None),
        ("bad, cold food", None),
    ]


def test_one_column_keeps_its_empty_texts_and_is_written_with_commas():
    stream = io.BufferedReader(io.BytesIO(b'text\ngood, clean\n""\n'))
    blocks = read_blocks(stream, "new.csv", Request(tagging=True))[1]
    rows = list(csv.reader(line for block in blocks for line in block.write("x")))
    assert rows == [["text", "label"], ["good, clean", "x"], ["", "x"]]


def test_encoding(read):
    data = "text;label\ncafé noir;bon\n".encode("cp1252")
    assert read(data, encoding="cp1252")[0].text == "café noir"
    with pytest.raises(sp.CorpusError, match=r"line 2: .*encoding="):
        read(data)
    with pytest.raises(ValueError, match="encoding: expected"):
        read(data, encoding="martian")


@pytest.mark.parametrize("stray", ["0", "o", "-"])
def test_a_stray_label_is_named_with_its_line(stray, read):
    with pytest.warns(UserWarning, match=f"line 362: the label '{stray}'"):
        found = read("to O\nOslo B-LOC\n\n" * 120 + f"go O\nhome {stray}\n")
    assert found.layout.endswith("BIO tags")


@pytest.mark.parametrize("label", ["Pos", "pos.", "ｐｏｓ"])
def test_a_label_that_is_spelt_otherwise_is_named(label, read):
    with pytest.warns(UserWarning, match=f"line 4: the label '{label}' is kept apart from 'pos'"):
        read(f"text,label\na b,pos\nc d, pos \ne f,{label}\n")
    with pytest.warns(UserWarning, match=f"line 3: the label 'B-{label}' is kept apart"):
        read(f"a B-pos\nb B-pos\nc B-{label}\n")


@pytest.mark.parametrize(
    ("text", "options", "complaint"),
    [
        ("a\tNN\t\tO\nb\t\tB-NP\tO\n", {"column": 1}, "line 2: the cell in column 1 is empty"),
        ("New York B-LOC\nis O\nbig O\n", {}, "line 1: expected 2 column"),
        ("text,mood,shop\na b,x,p\nc d,x,p\n", {}, "labels: 1 'mood' .*2 'shop' .*column="),
        ("ask,reply,note,label\na b,c d,e f,x\n", {}, "texts: 0 'ask' .*1 'reply' .*text_column="),
        ("text,label\na b,x\n", {"column": "tag"}, "no column 'tag'.*0 'text'.*1 'label'"),
        ("text,label\na b,x\nc, d,y\ne f,x\n", {}, "line 3: expected 2 cells, got 3"),
        ("text,label\na b,x\nTotal\n", {}, "line 3: expected 2 cells, got 1"),
        ("sent,word,tag\n1,a,O\n1,b,\n", {}, "line 3: the cell in 'tag' is empty"),
        ("word,tag\n" + "a,O\nb,B-X\n" * 200, {}, "where a sentence ends.*sentence_column="),
        ("to Oslo\tO B-LOC\ngo home\tO O\n", {}, "a tag for each word in one cell"),
        ("text,tags\na,X\na b,X Y\na b c,X Y Z\n", {}, "a tag for each word in one cell"),
        ('{"tokens": ["a", "b"], "tags": "O B-X"}', {}, "a tag for each word in one cell"),
        ("text,labels\na b,['x']\nc d,[]\n", {}, "'labels' .*lists written as text"),
        ("tokens,ner_tags\n\"['a', 'b']\",\"[0, 1]\"\n", {}, "lists written as text"),
        ('{"text": "a b", "labels": [0, 1, 1]}', {}, "line 1: .*a row of indicators"),
        ('{"text": "a"}\n["a b", 1]\n', {}, "line 2: .*got an array"),
        ("".join(f"doc\tw{i}\tNN\tO\n" for i in range(30)), {}, "words: .*word_column="),
        ('{"text":\n"a"}', {}, "line 1: expected a whole JSON object"),
        ('{"text": "a"}\n{"txt": "b"}', {}, "line 2: expected a string as 'text'"),
        ('{"text": "a", "label": [0.5]}', {}, "line 1: label: expected a string"),
        ('{"tokens": ["a"], "tags": ["O", "O"]}', {}, "line 1: expected a label for each of 1"),
        ('{"text": "ab", "label": [[0, 3, "X"]]}', {}, "line 1: the span 0 to 3"),
        ('{"text": "ab", "label": [[0, 2, "X"], [1, 2, "Y"]]}', {}, "line 1: .*overlap"),
    ],
)
def test_what_is_ambiguous_or_broken_is_refused(text, options, complaint, read):
    with pytest.raises(sp.CorpusError, match=complaint):
        read(text, **options)


@pytest.mark.parametrize(
    ("text", "answer", "options", "expected"),
    [
        ("visit NYC\nleave LA\n", ["a", "b"], {}, "visit/a NYC/b\nleave/a LA/b\n"),
        ("1\tgood room\n2\tbad food\n", "x", {}, "1\tgood room\tx\n2\tbad food\tx\n"),
        ("-DOCSTART- -X- O\n\na X O\n", ["B-x"], {}, "-DOCSTART- -X- O O\n\na X O B-x\n"),
        ("word\ttag\na\tO\n", ["O"], {}, "word\ttag\tpredicted\na\tO\tO\n"),
        ("a O\nb O\n", ["x y", "z"], {}, "a\tO\tx y\nb O z\n"),
        ('id;text;\n1;"a\nb";\n', 'x;"', {}, 'id;text;label\n1;"a\nb";"x;"""\n'),
        ("sent,word\n1,a\n,\n1,b\n", [1, 2], {}, "sent,word,label\n1,a,1\n,\n1,b,2\n"),
        ('{"text":"a","n":1.10}', ("x", 2), {}, '{"text":"a","n":1.10, "label": ["x", 2]}\n'),
        ("__label__a b c\n", ("x", "y"), {}, "__label__x __label__y b c\n"),
        (TREE, ["A", "B"], {"remembered": "xpos"}, TREE.replace("IN", "A").replace("NNP", "B")),
        (
            TREE,
            ["B-X", "_"],
            {"column": "misc:name"},
            TREE.replace("_\n", "name=B-X\n").replace("|name=B-LOC", ""),
        ),
    ],
)
def test_writing_back(text, answer, options, expected):
    assert written(text, answer, **options) == expected


@pytest.mark.parametrize("label", ["a\tb", "a\nb", ""])
@pytest.mark.parametrize("text", [TREE, "a O\nb O\n", "<S>\na\nb\n</S>\n", "a b\n"])
def test_a_label_that_would_leave_its_cell_is_refused(text, label):
    with pytest.raises(ValueError, match="cannot write"):
        written(text, [label, label])


@pytest.mark.parametrize("column", ["form", "id", 0, 1])
def test_labels_are_not_written_over_ids_or_words(column):
    with pytest.raises(ValueError, match=r"cannot be written into|expected one of"):
        written(TREE, ["A", "B"], column=column)


def test_banking77_is_what_the_csv_module_reads():
    path = corpus("banking77-train.csv")
    with open(path, newline="", encoding="utf-8") as file:
        expected = [(text.replace("\r\n", "\n"), label) for text, label in csv.reader(file)]
    assert [(s.text, s.label) for s in sp.read_corpus(path)] == expected[1:]
