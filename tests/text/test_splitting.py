"""Raw text into sentences and words."""

import itertools
import json
import pickle
import sys

import pytest
from support import corpus

import sequenceprocessing as sp
from sequenceprocessing._text.splitting import LONGEST_SENTENCE, Splitter

FILLER = [f"w{letters}" for letters in map("".join, itertools.product("abcdefghijk", repeat=3))]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("We left Oslo's (old) port.", "We left Oslo 's ( old ) port ."),
        ("Dr. O'Neil isn’t in the U.S.!", "Dr. O'Neil is n’t in the U.S. !"),
        ("$3,000.50 at 10:30...", "$ 3,000.50 at 10:30 ..."),
        ("(see https://a.org/b_(c)?d=1&e=2).", "( see https://a.org/b_(c)?d=1&e=2 ) ."),
        ("www.a.no, a.com or z.o+e@a-b.co.uk.", "www.a.no , a.com or z.o+e@a-b.co.uk ."),
        ("@zoe_1: #rain, #1", "@zoe_1 : #rain , # 1"),
        ("hi😀😀👍🏽👨‍👩‍👧🇳🇴🇸🇪❤️1️⃣", "hi 😀 😀 👍🏽 👨‍👩‍👧 🇳🇴 🇸🇪 ❤️ 1️⃣"),
        ("Zoe\u0308, हिन्दी। می\u200cروم", "Zoe\u0308 , हिन्दी । می\u200cروم"),
        ("去Oslo了。น้ำดี", "去 Oslo 了 。 น้ ำ ดี"),
        ("a\x10b\u200bc\u00a0d…", "a b c d …"),
    ],
)
def test_the_default(text, words):
    assert Splitter().words(text) == words.split(" ")


@pytest.mark.parametrize(
    ("seen", "text", "words"),
    [
        ("- . ' 5 ,", "Crohn's X-ray, 0.5...", "Crohn ' s X - ray , 0 . 5 . . ."),
        ("x-ray 0.5 . 5", "T-cell 1.5.", "T-cell 1.5 ."),
        ("- - - - - e-mail e mail", "E-mail, fan-mail", "E-mail , fan - mail"),
        ("n't do nt can not", "Dont, cannot, isn’t", "Do nt , can not , is n't"),
        ("l' qu'", "L'Italie aujourd'hui", "L' Italie aujourd'hui"),
        ("it's don't", "Oslo's", "Oslo's"),
        ("etc. . . oslo oslo oslo.", "Oslo. etc.", "Oslo . etc."),
        ("北京 北京大学 我", "我爱北京大学和北京", "我 爱 北京大学 和 北京"),
        ("http : / @", "http://a @b", "http : / / a @ b"),
        ("good, room. " * 20, "Nice, clean.", "Nice, clean."),
    ],
)
def test_text_is_split_as_the_corpus_was(seen, text, words):
    splitter = Splitter.learn(seen.split() + FILLER)
    saved = Splitter.from_dict(json.loads(json.dumps(splitter.to_dict())))
    for own in (splitter, saved, pickle.loads(pickle.dumps(splitter))):
        assert own.words(text) == words.split()


@pytest.mark.parametrize(
    "sentences",
    [
        ["We left.", 'He said "Go!"', "Why?", "3 stayed."],
        ["Mr. J. Smith saw E. coli, e.g. Fig. 2, in the U.S. Army.", "p53 was\nnot there."],
        ['"Why?" he asked.', "show me flights.", "list fares"],
        ["A title\n", "Its text"],
    ],
)
@pytest.mark.parametrize("splitter", [Splitter(), Splitter.learn([".", *FILLER])])
def test_sentences(sentences, splitter):
    text = "\n".join(sentences)
    found = [text[p.starts[0] : p.ends[-1]] for p in splitter.sentences(text)]
    assert found == [sentence.strip() for sentence in sentences]


def test_sentences_with_no_spaces():
    assert ["".join(p.words) for p in Splitter().sentences("「好。」走！来")] == [
        "「好。」",
        "走！",
        "来",
    ]


def test_every_visible_character_is_in_one_word_at_its_place(rng):
    pieces = [*"aZ1.,'-/@#:!( \n\r\t\u0308\u200dİ字。😀🇳\ud800"]
    pieces += ["n't", "http://", "l'", "cannot"]
    learnt = Splitter.learn(["l'", "n't", "can", "not", "a-a", "字字", ":(", "a.", "i̇'"])
    for _ in range(500):
        text = "".join(pieces[i] for i in rng.integers(len(pieces), size=rng.integers(30)))
        for splitter in (Splitter(), learnt):
            places = [place for p in splitter.sentences(text) for place in zip(*p)]
            assert all(word and text[start:end] == word for word, start, end in places)
            assert "".join(word for word, _, _ in places) == "".join(text.split())


@pytest.mark.parametrize("unit", ["a ", "字", "a-", "a.b,", "(", "www.a ", "a@ "])
def test_a_document_streams_in_bounded_sentences(unit):
    passages = list(Splitter().sentences(unit * 3000))
    assert max(len(p.words) for p in passages) <= LONGEST_SENTENCE
    assert "".join(w for p in passages for w in p.words) == unit.strip() * 3000
    before = sys.getallocatedblocks()
    stream = Splitter().sentences(unit * 1_000_000)
    assert next(stream) == passages[0] and sys.getallocatedblocks() < before + 10_000


@pytest.mark.parametrize(
    "fields", [{"joins": ["(("]}, {"runs": "no"}, {"other": 1}, {"known": [1]}]
)
def test_a_damaged_description_is_refused(fields):
    with pytest.raises((TypeError, ValueError)):
        Splitter.from_dict(fields)


def test_a_vocabulary_alone_shows_as_much_as_its_corpus():
    words = [w for s in sp.read_corpus(corpus("ncbi-disease-dev.tsv")) for w in s.words]
    text = "Duchenne's X-linked type (0.5%), e.g. BRCA1."
    expected = "Duchenne ' s X - linked type ( 0 . 5 % ) , e . g . BRCA1 ."
    assert " ".join(Splitter.learn(words).words(text)) == expected
    assert " ".join(Splitter.of_vocabulary(list(dict.fromkeys(words))).words(text)) == expected


def test_nearly_all_the_words_of_web_text_are_cut_as_its_treebank_has_them():
    def places(words):
        ends = list(itertools.accumulate(map(len, words)))
        return set(zip([0, *ends], ends))

    train, dev = (sp.read_corpus(corpus(f"en_ewt-ud-{part}.conllu")) for part in ("train", "dev"))
    splitter = Splitter.learn(word for sentence in train for word in sentence.words)
    right = sum(len(places(s.words) & places(splitter.words(s.text))) for s in dev)
    assert right / sum(map(len, dev)) > 0.99
