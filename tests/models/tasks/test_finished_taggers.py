"""A tagger that someone else trained finds what transformers' pipeline finds."""

import itertools
import pickle

import numpy as np
import pytest
import tiny_checkpoints as tiny
from raw_texts import LATIN, raw_texts
from tiny_checkpoints import TOKENS

import sequenceprocessing as sp

CONLL = ["O", *(f"{role}-{kind}" for kind in ("MISC", "PER", "ORG", "LOC") for role in "BI")]
PIECES = [
    "今天",
    "北京",
    "天气",
    "ฉัน",
    "ไป",
    "ภูเก็ต",
    "▁민수",
    "가",
    "トヨタ",
    "は",
    "京",
    "北",
    "。",
]


def found_by(tagger, text, **options):
    return [(own.label, own.text) for own in tagger.extract(text, **options)]


def their_entities(folder, texts, strategy):
    pipeline = tiny.peer().pipeline("ner", str(folder), aggregation_strategy=strategy, device="cpu")
    return [[(e["entity_group"], e["start"], e["end"]) for e in own] for own in pipeline(texts)]


@pytest.mark.parametrize("labels", [CONLL, ["PER", "O", "LOC"]])
def test_raw_text_against_the_pipeline(tmp_path, rng, labels):
    """Random weights follow no scheme. The pipeline takes an accent for the end of a word."""
    tiny.write(tmp_path, "bert", TOKENS, labels, positions=400)
    tiny.edit(tmp_path / "tokenizer_config.json", do_lower_case=False)
    texts = raw_texts(rng, 150)
    expected = their_entities(tmp_path, texts, "first")
    tagger = sp.Tagger.from_pretrained(tmp_path)
    tagger.save(tmp_path / "file")
    assert sum(map(len, expected)) > 100
    for model in (tagger, sp.Tagger.load(tmp_path / "file"), pickle.loads(pickle.dumps(tagger))):
        assert [[entity[:3] for entity in own] for own in model.extract(texts)] == expected


@pytest.mark.filterwarnings("ignore:Tokenizer does not support real words")
@pytest.mark.parametrize("family", ["roberta", "xlm-roberta", "deberta-v2", "modernbert"])
def test_other_tokenizers_against_the_pipeline(tmp_path, rng, family):
    """For these it guesses at words by spaces, and is misled by punctuation or a bare space."""
    tiny.write(tmp_path, family, TOKENS, CONLL)
    words = [*tiny.WORDS, "oslofjord", "rooms", "towards"]
    texts = [" ".join(rng.choice(words, rng.integers(1, 9))) for _ in range(60)]
    expected = [
        [(label, text[start:end].strip()) for label, start, end in own]
        for text, own in zip(texts, their_entities(tmp_path, texts, "first"))
    ]
    tagger = sp.Tagger.from_pretrained(tmp_path)
    assert [found_by(tagger, text) for text in texts] == expected


@pytest.mark.parametrize("family", ["bert", "roberta", "xlm-roberta", "deberta-v2", "qwen3"])
def test_words_keep_the_tokens_of_their_text(tmp_path, rng, family):
    tiny.write(tmp_path, family, TOKENS, CONLL)
    featurizer = sp.Tagger.from_pretrained(tmp_path)._fitted().featurizer
    theirs = tiny.peer().AutoTokenizer.from_pretrained(tmp_path)
    for text in raw_texts(rng, 200, LATIN) + raw_texts(rng, 200):
        words, starts, ends = featurizer.split(text)
        ids = theirs(text, add_special_tokens=False)["input_ids"]
        assert [token for word in words for token in word.ids] == ids
        assert words == [text[start:end] for start, end in zip(starts, ends)]
        assert all(a <= b for a, b in zip(ends, starts[1:])) and all(map(str.strip, words))


def write_multilingual(folder, head, labels=None):
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    tokens = [*special, "▁", *PIECES, "▁we", "▁Os", "lo", "."]
    tiny.peer().XLMRobertaTokenizer(vocab=[(own, -1.0) for own in tokens]).save_pretrained(folder)
    options = {"id2label": dict(enumerate(labels))} if labels else {}
    tiny.write_model(folder, "XLMRoberta", head, vocab_size=len(tokens), **options)
    return tokens


@pytest.fixture
def knowing(tmp_path, torch):
    """A tagger whose label for a token does not depend on its neighbours."""
    labels = ["O", "B-LOC", "I-LOC", "B-PER"]
    tokens = write_multilingual(tmp_path, TOKENS, labels)
    tagged = {"北京": 1, "ภูเก็ต": 1, "▁민수": 3, "トヨタ": 3, "▁Os": 1}
    model = tiny.their_model(tmp_path, TOKENS)
    with torch.no_grad():
        for name, weight in model.named_parameters():
            weight.fill_(float("LayerNorm.weight" in name))
        for row, token in enumerate(tokens):
            model.roberta.embeddings.word_embeddings.weight[row, tagged.get(token, 0)] = 1
        model.classifier.weight.copy_(torch.eye(4, 16))
    model.save_pretrained(tmp_path)
    return sp.Tagger.from_pretrained(tmp_path)


@pytest.mark.parametrize(
    ("text", "entity"),
    [
        ("今天北京天气", ("LOC", "北京")),
        ("北京天气", ("LOC", "北京")),
        ("ฉันไปภูเก็ต", ("LOC", "ภูเก็ต")),
        ("민수가", ("PER", "민수")),
        ("トヨタは", ("PER", "トヨタ")),
        ("we Oslo.", ("LOC", "Oslo")),
    ],
)
def test_scripts_in_which_any_token_may_end_an_entity(knowing, text, entity):
    assert found_by(knowing, text) == [entity]


def test_characters_given_as_words_are_read_together(knowing):
    words = list("今天北京天气")
    expected = ["O", "O", "B-LOC", "I-LOC", "O", "O"]
    assert knowing.predict([words]) == [expected]
    assert [label for label, _ in knowing.predict_with_confidence([words])[0]] == expected
    assert knowing.predict_proba([words])[0].argmax(1).tolist() == [0, 0, 1, 1, 0, 0]
    assert knowing.score([words], [expected]) == 1


@pytest.mark.parametrize("given", ["spans", "BIO", "BMES"])
def test_fine_tuning_reads_the_tokenizers_own_pieces(tmp_path, given):
    write_multilingual(tmp_path, "Model")
    texts = ["".join(own) for own in itertools.permutations(["今天", "北京", "天气", "。"])]
    starts = [text.index("北京") for text in texts]
    if given == "spans":
        data = texts, [[(start, start + 2, "LOC")] for start in starts]
    else:
        tags = ["B-LOC", "I-LOC" if given == "BIO" else "E-LOC"]
        data = list(map(list, texts)), [["O"] * at + tags + ["O"] * (5 - at) for at in starts]
    tagger = sp.Tagger(pretrained=tmp_path, learning_rate=0.005, dropout=0)
    tagger.fit(*data, epochs=120, dev=data).save_pretrained(tmp_path / "out")
    assert tagger.score(*data) == 1
    assert found_by(tagger, "今天北京天气") == [("LOC", "北京")]
    pipeline = tiny.peer().pipeline("ner", str(tmp_path / "out"), device="cpu")
    assert [own["word"] for own in pipeline("今天北京天气")] == ["北京"]


def test_labels_with_no_prefix(tmp_path):
    tiny.write(tmp_path, head=TOKENS, labels=["NONE", "PER", "LOC"])
    text = " ".join(tiny.WORDS * 3)
    (labels,) = sp.Tagger.from_pretrained(tmp_path).predict([text.split()])
    runs = [label for label, _ in itertools.groupby(labels)]
    found = found_by(sp.Tagger.from_pretrained(tmp_path, outside=runs[0]), text)
    assert [label for label, _ in found] == [label for label in runs if label != runs[0]] != []
    with pytest.raises(ValueError, match="outside: no word has the label 'X'"):
        sp.Tagger.from_pretrained(tmp_path, outside="X")


def test_lines_are_read_apart(tmp_path):
    tagger = sp.Tagger.from_pretrained(tiny.write(tmp_path, "roberta", TOKENS, CONLL))
    lines = ["we left oslo", "the room was bad", "", "to zoe"]
    apart = [entity for line in lines for entity in found_by(tagger, line)]
    assert (
        found_by(tagger, "\r\n".join(lines), lines=True)
        == apart
        != found_by(tagger, "\n".join(lines))
    )
    assert np.size(tagger.extract(" \n", lines=True)) == 0


def test_a_space_that_the_tokenizer_adds_moves_no_word(tmp_path):
    """Its offsets leave that space out, and with it the first character, unless it is told."""
    tiny.write(tmp_path, "roberta", TOKENS, CONLL)
    tiny.edit(tmp_path / "tokenizer_config.json", add_prefix_space=True)
    featurizer = sp.Tagger.from_pretrained(tmp_path)._fitted().featurizer
    for text in ("we left", "t oslo", "Zoe left", " we  left", "é to"):
        assert featurizer.split(text).words == text.split()


@pytest.mark.filterwarnings("ignore:the model gives")
def test_a_warm_start_keeps_the_label_for_no_span(tmp_path):
    tagger = sp.Tagger.from_pretrained(tiny.write(tmp_path, head=TOKENS, labels=["O", "PER"]))
    tagger.fit([["zoe", "left"]], [["PER", "O"]], warm_start=True, epochs=1)
    assert tagger.scheme_ == ("plain", "O")


@pytest.mark.filterwarnings("ignore:the model gives")
@pytest.mark.parametrize("settings", [{}, {"freeze": True}, {"freeze": True, "crf": True}])
def test_a_span_inside_a_piece_is_reported(tmp_path, settings):
    write_multilingual(tmp_path, "Model")
    data = ["今天北京", "北京天气"], [[(2, 4, "LOC")], [(0, 3, "LOC")]]
    with pytest.warns(UserWarning, match="^1 of the spans .* such as '天气'"):
        sp.Tagger(pretrained=tmp_path, epochs=1, **settings).fit(*data, dev=data)


def test_only_a_text_that_does_not_fit_is_cut_between_sentences(tmp_path):
    def read(text):
        return [entity[:3] for entity in tagger.extract(text)]

    tagger = sp.Tagger.from_pretrained(tiny.write(tmp_path, "bert", TOKENS, CONLL, positions=400))
    paragraph = "We left oslo to zoe, the room was bad. " * 13
    assert [read(paragraph * 2)] == their_entities(tmp_path, [paragraph * 2], "first")
    shifts = range(0, 4 * len(paragraph), len(paragraph))
    apart = [(label, a + by, b + by) for by in shifts for label, a, b in read(paragraph)]
    assert read(paragraph * 4) == apart != []
