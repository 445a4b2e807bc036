"""The queue, with the model held still, so that nothing here depends on how fast it is."""

import asyncio
import json
import threading

import numpy as np
import pytest
from served import Reply
from support import needed

import sequenceprocessing as sp
from sequenceprocessing._models.api.serving import Rows

LONG = "the room was good " * 30
POISON = "zoe " * 7  # the one text here of nine tokens


class Held:
    """An application whose batches wait for `release`, and are recorded as their texts' sizes."""

    def __init__(self, model, monkeypatch, **limits):
        needed("starlette")
        self.app = sp.server.create_app({"vectors": model}, **limits)
        self.batches = []
        self._entered, self._released = threading.Event(), threading.Event()
        self.release = self._released.set
        run = Rows.run

        def held(inquiry, examples):
            self.batches.append(list(map(len, examples)))
            self._entered.set()
            assert self._released.wait(120)
            if 9 in self.batches[-1]:
                raise ArithmeticError(POISON)
            return run(inquiry, examples)

        monkeypatch.setattr(Rows, "run", held)

    async def start(self, texts, leaves=False):
        """Gives the task of a request, when that is queued and a batch is being held."""
        task = asyncio.ensure_future(self._ask(texts, leaves))
        assert await asyncio.to_thread(self._entered.wait, 120)
        return task

    async def _ask(self, texts, leaves):
        received, sent = asyncio.Queue(), asyncio.Queue()
        received.put_nowait(
            {"type": "http.request", "body": json.dumps({"inputs": texts}).encode()}
        )
        if leaves:
            received.put_nowait({"type": "http.disconnect"})
        scope = {"type": "http", "method": "POST", "path": "/embed", "headers": []}
        await self.app(scope, received.get, sent.put)
        start, body = sent.get_nowait(), sent.get_nowait()
        return Reply(start["status"], dict(start["headers"]), body["body"])

    def replies(self, *requests):
        """The first is being run while the others come."""

        async def together():
            tasks = [await self.start(texts) for texts in requests]
            self.release()
            return await asyncio.gather(*tasks)

        return asyncio.run(together())


@pytest.fixture
def hold(models, monkeypatch):
    return lambda **limits: Held(models.vectors, monkeypatch, **limits)


def test_what_waits_shares_a_batch(hold, models):
    held, texts = hold(), ["bad", "the room", "we left oslo", "good"]
    vectors = [reply.json[0] for reply in held.replies(*texts)]
    assert held.batches == [[3], [4, 5, 3]]
    np.testing.assert_array_equal(vectors, models.vectors.encode(texts, normalize=True))


def test_a_small_request_goes_into_the_next_batch(hold):
    held = hold()
    assert [reply.status for reply in held.replies([LONG] * 500, "bad")] == [200, 200]
    assert len(held.batches) > 3 and held.batches[1][0] == 3


def test_a_text_that_fails_spoils_only_its_own_request(hold, caplog):
    held = hold()
    replies = held.replies("good", "bad", POISON, "the room")
    assert held.batches[1] == [3, 9, 4]
    assert [reply.status for reply in replies] == [200, 200, 500, 200]
    assert "ArithmeticError" in caplog.text and "zoe" not in caplog.text + replies[2].message


def test_a_full_queue(hold):
    held = hold(max_queued_tokens=1000)
    *large, refused, small = held.replies(*[[LONG] * 3] * 4, "bad")
    assert [reply.status for reply in (*large, refused, small)] == [200, 200, 200, 429, 200]
    assert refused.headers[b"retry-after"] == b"1" and "queue of vectors is full" in refused.message
    assert held.replies([LONG] * 100)[0].status == 200


def test_the_work_of_a_client_that_has_gone_is_dropped(hold):
    held = hold()

    async def scene():
        await (await held.start([LONG] * 500, leaves=True))
        held.release()
        return await (await held.start("bad"))

    assert asyncio.run(scene()).status == 200
    assert held.batches[1:] == [[3]]
