"""Other people's clients, unchanged."""

import numpy as np
import pytest
from served import Server
from support import assert_close, needed

TEXTS = ["the room was good", "we left oslo", "bad 😀"]
KEY = "open-sesame"


@pytest.fixture(scope="module")
def url(paths):
    with Server(*paths.values(), SEQUENCEPROCESSING_API_KEY=KEY) as server:
        yield server.url


@pytest.fixture(autouse=True)
def _no_proxy(monkeypatch):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.setenv(name, "127.0.0.1")


def test_openai(url, models):
    openai = needed("openai")
    with openai.OpenAI(base_url=f"{url}/v1", api_key=KEY) as client:
        found = client.embeddings.create(input=TEXTS, model="text-embedding-3-small", dimensions=8)
        expected = models.vectors.encode(TEXTS, dimensions=8)
        assert [own.embedding for own in found.data] == expected.tolist()
        assert found.usage.prompt_tokens == sum(models.vectors.count_tokens(TEXTS))
        assert [own.id for own in client.models.list()] == list(vars(models))
        with pytest.raises(openai.BadRequestError, match="check_embedding_ctx_length") as caught:
            client.embeddings.create(input=[[1, 2]], model="vectors")
        assert caught.value.param == "input"
        with pytest.raises(openai.NotFoundError):
            client.models.retrieve("other")
        with pytest.raises(openai.AuthenticationError):
            client.with_options(api_key="wrong").models.list()


def test_langchain(url, models):
    kind = needed("langchain_openai").OpenAIEmbeddings
    client = kind(base_url=f"{url}/v1", api_key=KEY, check_embedding_ctx_length=False)
    texts = [f"the room {i}" for i in range(1100)]
    assert client.embed_documents(texts) == models.vectors.encode(texts).tolist()
    assert client.embed_query("bad") == models.vectors.encode("bad").tolist()


@pytest.mark.parametrize("version", ["Client", "ClientV2"])
def test_cohere(version, url, models):
    cohere = needed("cohere")
    client = getattr(cohere, version)(api_key=KEY, base_url=url)
    found = client.rerank(model="rerank-v3.5", query="oslo", documents=TEXTS, top_n=2).results
    places, logits = zip(*models.ranks.rank("oslo", TEXTS, top_k=2))
    assert [own.index for own in found] == list(places)
    assert [own.relevance_score for own in found] == pytest.approx(
        1 / (1 + np.exp(-np.array(logits)))
    )
    with pytest.raises(cohere.BadRequestError, match="documents: expected at least one"):
        client.rerank(model="ranks", query="oslo", documents=[])


def test_llama_index(url, models):
    kind = needed("llama_index.embeddings.text_embeddings_inference").TextEmbeddingsInference
    client = kind(model_name="vectors", base_url=url, auth_token=KEY)
    expected = models.vectors.encode(TEXTS, normalize=True).tolist()
    assert client.get_text_embedding_batch(TEXTS) == expected
    assert client.get_query_embedding(TEXTS[0]) == expected[0]


def test_hugging_face(url, models):
    hub = needed("huggingface_hub")

    def client(name):
        return hub.InferenceClient(f"{url}/models/{name}", api_key=KEY)

    vectors = client("vectors").feature_extraction(TEXTS[0], normalize=True, prompt_name="query")
    assert_close(vectors, models.vectors.encode_query(TEXTS[0], normalize=True), 0)
    cosines = client("vectors").sentence_similarity("good", TEXTS)
    assert_close(np.array(cosines), models.vectors.similarity(["good"], TEXTS)[0], 1e-6)
    best, _ = client("moods").text_classification(TEXTS[0], top_k=2)
    assert (best.label, best.score) == ("good", models.moods.predict_proba(TEXTS[:1]).max())
    found = client("places").token_classification("😀 to oslo zoe")
    entities = [(own.entity_group, own.start, own.end, own.word, own.score) for own in found]
    assert entities == models.places.extract("😀 to oslo zoe") != []
    with pytest.raises(hub.errors.HfHubHTTPError, match="expected one of 'vectors'"):
        client("other").text_classification("bad")
