"""Microsoft's DeBERTa checkpoints have spm.model, and no tokenizer.json."""

import json

import numpy as np
import pytest
import tiny_checkpoints as tiny
from tiny_checkpoints import SENTENCES, TEXTS

import sequenceprocessing as sp

ODD = ["  two  spaces\tand a tab ", "ｗｉｄｅ ﬁ ① e\u0301", "a [MASK] [SEP] <sep>,b", "中文\n"]


def write(folder, algorithm="unigram", **options):
    trainer = tiny.peer("sentencepiece").SentencePieceTrainer
    tiny.write_model(folder, "DebertaV2", TEXTS, vocab_size=99, **tiny.SETTINGS["deberta-v2"])
    roles = {"pad": "[PAD]", "bos": "[CLS]", "eos": "[SEP]", "unk": "[UNK]"}
    with open(folder / "spm.model", "wb") as file:
        trainer.train(
            sentence_iterator=iter([*SENTENCES, *tiny.WORDS, "wide file 1"]),
            model_writer=file,
            model_type=algorithm,
            vocab_size=60,
            hard_vocab_limit=False,
            user_defined_symbols=["<sep>"],
            minloglevel=2,
            num_threads=1,
            **{f"{role}_id": number for number, role in enumerate(roles)},
            **{f"{role}_piece": piece for role, piece in roles.items()},
        )
    (folder / "tokenizer_config.json").write_text(json.dumps({"vocab_type": "spm", **options}))


@pytest.mark.parametrize("options", [{}, {"do_lower_case": True, "split_by_punct": True}])
def test_it_is_read_as_transformers_reads_it(options, tmp_path):
    pytest.importorskip("google.protobuf")
    write(tmp_path, **options)
    texts = [*SENTENCES, *ODD]
    classifier = sp.Classifier.from_pretrained(tmp_path)
    found = classifier.predict_proba(texts)
    tiny.assert_same_logits(found, tiny.their_logits(tmp_path, texts), 1e-4)
    classifier.save_pretrained(tmp_path / "out")
    tiny.assert_same_logits(found, tiny.their_logits(tmp_path / "out", texts), 1e-4)


def test_another_algorithm_is_refused(tmp_path):
    write(tmp_path, "bpe")
    with pytest.raises(ValueError, match=r"spm\.model: only a unigram"):
        sp.Embedder(tmp_path)


def test_a_file_that_is_cut_short_is_named(tmp_path):
    write(tmp_path)
    whole = (tmp_path / "spm.model").read_bytes()
    for size in [*range(0, 900, 37), *np.random.default_rng(0).integers(len(whole), size=10)]:
        (tmp_path / "spm.model").write_bytes(whole[:size])
        with pytest.raises(ValueError, match=r"spm\.model: it is damaged"):
            sp.Embedder(tmp_path)
