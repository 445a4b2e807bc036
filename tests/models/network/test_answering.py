"""Answering is three steps that a caller can take apart."""

import numpy as np
import pytest
import tiny_checkpoints as tiny

import sequenceprocessing as sp

WORDS = [["we", "left", "oslo"], [], ["good"]]


def test_the_steps_give_what_predict_gives():
    tagger = sp.Tagger(epochs=2).fit(WORDS, [["O", "O", "B-LOC"], [], ["O"]])
    network = tagger._fitted()
    examples = network.featurize(WORDS)
    assert list(map(len, examples)) == [3, 0, 1]
    assert network.decode(examples, network.run(examples, *network.task.answer)) == tagger.predict(
        WORDS
    )


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("limit", [11, 12])
@pytest.mark.parametrize("family", ["bert", "roberta"])
def test_texts_and_pairs_are_cut_as_transformers_cuts_them(tmp_path, rng, family, limit, side):
    tiny.write(tmp_path, family, tiny.TEXTS, ["score"])
    tiny.edit(tmp_path / "tokenizer_config.json", model_max_length=limit, truncation_side=side)
    theirs = tiny.peer().AutoTokenizer.from_pretrained(tmp_path)
    texts = [" ".join(rng.choice(tiny.WORDS, rng.integers(1, 14))) for _ in range(200)]
    pairs = list(zip(texts, texts[::-1]))
    for model, items in ((sp.Embedder(tmp_path), texts), (sp.Reranker(tmp_path), pairs)):
        network = model._fitted()
        before = network.fields()
        expected = theirs(items, truncation=True, return_offsets_mapping=True)
        for i, example in enumerate(network.featurize(items)):
            assert example.ids == expected["input_ids"][i]
            is_text = [own is not None for own in expected.sequence_ids(i)]
            offsets = np.array(expected["offset_mapping"][i])[is_text]
            np.testing.assert_array_equal(example.offsets, offsets)
        assert network.fields() == before
