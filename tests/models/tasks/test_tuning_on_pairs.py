"""`Embedder.fit` and `Reranker.fit`, against the losses of sentence-transformers."""

import pickle

import numpy as np
import pytest
import tiny_checkpoints as tiny
from support import assert_close
from tiny_checkpoints import TEXTS, WORDS

import sequenceprocessing as sp

EXACT = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
NONE = {"query": "", "document": ""}
PAIRS = [(word, str(number)) for number, word in enumerate(WORDS)]
SCORES = [0, 5, 2.5, 2.5, 1, 4, 3, 0.5, 4.5, 2]
TRIPLES = [(word, "good", "bad", "so so")[: 3 + len(word) % 2] for word in WORDS]


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    return tiny.write(tmp_path_factory.mktemp("bare"), **EXACT)


@pytest.fixture(scope="module")
def headed(tmp_path_factory):
    return tiny.write(tmp_path_factory.mktemp("headed"), head=TEXTS, labels=["x"], **EXACT)


@pytest.fixture
def prompted(tmp_path):
    tiny.write(tmp_path, **EXACT)
    tiny.add_modules(tmp_path, pooling_mode="mean")
    prompts = '{"prompts": {"query": "we: ", "passage": "to: "}}'
    (tmp_path / "config_sentence_transformers.json").write_text(prompts)
    return tmp_path


def first_loss(model, *data, **options):
    return model.fit(*data, **options).history_[0].loss


def test_scored_pairs_have_the_loss_of_cosent(bare, torch):
    peer = tiny.peer("sentence_transformers")
    model = peer.SentenceTransformer(bare)
    loss = peer.sentence_transformer.losses.CoSENTLoss(model)
    expected = loss([model.preprocess(list(own)) for own in zip(*PAIRS)], torch.tensor(SCORES))
    assert first_loss(sp.Embedder(bare), PAIRS, SCORES) == pytest.approx(expected.item(), rel=1e-4)


def test_a_rerankers_loss_is_binary_cross_entropy(headed, torch):
    def expected(pairs, targets):
        logits = torch.tensor(tiny.their_logits(headed, *zip(*pairs))[:, 0])
        return torch.nn.BCEWithLogitsLoss()(logits, torch.tensor(targets).float()).item()

    for scores in SCORES, np.array(SCORES) / 5:
        found = first_loss(sp.Reranker(headed), PAIRS, scores)
        assert found == pytest.approx(expected(PAIRS, np.array(SCORES) / 5), rel=1e-4)
    pairs = [(query, own) for query, *passages in TRIPLES for own in passages]
    found = first_loss(sp.Reranker(headed), TRIPLES)
    assert found == pytest.approx(expected(pairs, [own == "good" for _, own in pairs]), rel=1e-4)


@pytest.mark.parametrize("kind", [sp.Embedder, sp.Reranker])
def test_it_learns_scores_and_goes_back_to_the_peer(kind, bare, tmp_path):
    stats = pytest.importorskip("scipy.stats")
    peer = tiny.peer("sentence_transformers")
    model = kind(bare).fit(PAIRS, SCORES, (PAIRS, SCORES), epochs=200, learning_rate=0.003)
    found = model.evaluate(PAIRS, SCORES)
    assert found.spearman == pytest.approx(max(e.dev_score for e in model.history_), abs=1e-9)
    assert found.spearman > 0.95
    model.save_pretrained(tmp_path / "folder")
    if kind is sp.Embedder:
        vectors = [tiny.their_vectors(tmp_path / "folder", list(own)) for own in zip(*PAIRS)]
        theirs = np.diag(peer.util.cos_sim(*vectors).numpy())
    else:
        theirs = peer.CrossEncoder(str(tmp_path / "folder")).predict(
            PAIRS, activation_fn=lambda x: x
        )
    assert found.pearson == pytest.approx(stats.pearsonr(theirs, SCORES)[0], abs=1e-4)
    model.save(tmp_path / "model")
    assert kind.load(tmp_path / "model").evaluate(PAIRS, SCORES) == found


def test_any_encoder_becomes_a_reranker(bare, tmp_path):
    reranker = pickle.loads(pickle.dumps(sp.Reranker(bare)))
    with pytest.raises(ValueError, match="no head to score with; call fit"):
        reranker.rank("we", ["good"])
    reranker.fit(TRIPLES, dev=0.2, epochs=200, learning_rate=0.003, patience=60)
    assert reranker.history_[-1].dev_score == 1 and len(reranker.history_) < 200
    of_classes = sp.Reranker(tiny.write(tmp_path, head=TEXTS, labels="abc"))
    assert of_classes.fit(TRIPLES, epochs=1).predict(PAIRS).shape == (10,)


def test_dev_pairs_with_no_scores_give_their_mean_reciprocal_rank(bare):
    dev = [*PAIRS, ("again", PAIRS[0][1])]
    embedder = sp.Embedder(bare).fit(PAIRS, dev=dev)
    cosines = embedder.similarity([own[0] for own in dev], [own[1] for own in PAIRS])
    ranks = 1 + (cosines > cosines[range(11), [*range(10), 0], None]).sum(1)
    assert embedder.history_[0].dev_score == pytest.approx(np.mean(1 / ranks))
    assert embedder.fit(PAIRS, dev=PAIRS[:2]).history_[0].dev_score >= 0.5


def test_queries_and_documents_get_the_checkpoints_prompts(prompted, bare):
    embedder = sp.Embedder(prompted)
    np.testing.assert_array_equal(embedder.encode_query("room"), embedder.encode("we: room"))
    np.testing.assert_array_equal(embedder.encode_document(["room"]), embedder.encode(["to: room"]))
    written = [("we: " + a, "to: " + b) for a, b in PAIRS]
    assert first_loss(embedder, PAIRS) == first_loss(sp.Embedder(prompted), written, prompts=NONE)
    plain = sp.Embedder(bare)
    np.testing.assert_array_equal(plain.encode_query("room"), plain.encode("room"))


def test_prompts_that_it_was_tuned_with_are_kept(bare, tmp_path):
    embedder = sp.Embedder(bare).fit(PAIRS, SCORES, prompts={"query": "we: "})
    written = [("we: " + a, b) for a, b in PAIRS]
    assert embedder.history_[0].loss == first_loss(sp.Embedder(bare), written, SCORES)
    embedder.save_pretrained(tmp_path)
    theirs = tiny.peer("sentence_transformers").SentenceTransformer(str(tmp_path))
    assert_close(theirs.encode_query("room"), embedder.encode("we: room"), 2e-5)
    with pytest.raises(ValueError, match="prompts: expected 'query' and 'document', got 'q'"):
        embedder.fit(PAIRS, prompts={"q": "we: "})


@pytest.mark.parametrize("kind", [sp.Embedder, sp.Reranker])
@pytest.mark.parametrize(
    ("pairs", "scores", "error", "message"),
    [
        ([("a", "b"), ("c", None)], [1, 2], TypeError, r"pairs\[1\]\[1\]: expected a text"),
        ([("a", "b"), ("c",)], [1, 2], ValueError, r"pairs\[1\]: expected 2 texts, got 1"),
        ([("a", "b", "c")] * 2, [1, 2], ValueError, r"pairs\[0\]: expected 2 texts, got 3"),
        (PAIRS[:2], [1, "high"], ValueError, r"scores\[1\]: expected a finite number, got 'high'"),
        (PAIRS[:2], ["1,500", "2"], ValueError, "comma of '1,500' parts thousands or decimals"),
        (PAIRS[:2], [np.inf, 1], ValueError, r"scores\[0\]: expected a finite number"),
        (PAIRS[:2], [1], ValueError, "scores: expected one for each of 2 pairs, got 1"),
        (PAIRS[:2], [1, 1], ValueError, "every one is 1"),
        ([], None, ValueError, "there are no pairs"),
    ],
)
def test_bad_data_is_named_by_its_place(kind, bare, pairs, scores, error, message):
    with pytest.raises(error, match=message):
        kind(bare).fit(pairs, scores)


def test_what_needs_scores(headed, tmp_path):
    with pytest.raises(ValueError, match="nothing to tell apart; give scores"):
        sp.Reranker(headed).fit(PAIRS)
    with pytest.raises(ValueError, match="expected a score for each pair"):
        sp.Reranker(headed).evaluate(PAIRS)
    (tmp_path / "pairs.csv").write_text("query,passage,score\na b,c d,1.5\ne f,g h,high\n")
    with pytest.raises(ValueError, match=r"pairs\.csv: line 3: expected a finite number"):
        sp.Reranker(headed).fit(sp.read_corpus(tmp_path / "pairs.csv"))


def test_a_run_on_other_scores_refuses_the_checkpoint(bare, tmp_path):
    sp.Embedder(bare).fit(PAIRS, SCORES, checkpoint=tmp_path / "run")
    with pytest.raises(ValueError, match="other data"):
        sp.Embedder(bare).fit(PAIRS, SCORES[::-1], checkpoint=tmp_path / "run")
