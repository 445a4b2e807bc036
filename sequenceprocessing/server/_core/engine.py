"""One thread runs every model, since a second caller would find the pool busy and run alone."""

from __future__ import annotations

import asyncio
import contextlib
import threading
from collections import defaultdict, deque
from collections.abc import Hashable
from queue import SimpleQueue
from typing import Any, Callable

from ..._models.api.serving import Inquiry, TooLongError
from .refusals import Invalid, Refusal, TooLarge, failure

Observe = Callable[[int], object]  # is told the tokens of each batch
_UNREAD, _END = object(), object()


def _refusal(error: Exception) -> Refusal:
    if isinstance(error, TooLongError):
        return TooLarge(str(error))
    return Invalid(str(error)) if isinstance(error, ValueError) else failure(error)


class Job:
    """An inquiry on its way through the engine. Whoever ends its future drops the rest of it."""

    __slots__ = ("_examples", "_next", "future", "inquiry", "observe", "outcome")

    def __init__(self, inquiry: Inquiry[Any], observe: Observe) -> None:
        self.inquiry = inquiry
        self.observe = observe
        self.future: asyncio.Future[Any] = asyncio.get_running_loop().create_future()
        self.outcome: Any = None  # a result or a Refusal, once there is one
        self._examples = inquiry.examples()
        self._next: Any = _UNREAD

    def draw(self, room: int, at_least_one: bool) -> tuple[list[Any], int]:
        """The next examples that fit the room, and their tokens."""
        drawn: list[Any] = []
        tokens = 0
        try:
            if self._next is _UNREAD:
                self._next = next(self._examples, _END)
            while self._next is not _END:
                cost = len(self._next) or 1
                if tokens + cost > room and (drawn or not at_least_one):
                    break
                drawn.append(self._next)
                tokens += cost
                self._next = next(self._examples, _END)
        except Exception as error:
            self.outcome = _refusal(error)
            return [], 0
        if self._next is _END and not drawn:  # as for a tagger's empty text
            self.outcome = self.inquiry.result()
        return drawn, tokens

    def take(self, examples: list[Any], answers: Any) -> None:
        """With no answers, its batch has failed, and so it runs its own examples alone."""
        try:
            self.inquiry.take(self.inquiry.run(examples) if answers is None else answers)
            if self._next is _END:
                self.outcome = self.inquiry.result()
        except Exception as error:
            self.outcome = _refusal(error)


class Engine:
    """A batch takes what is waiting, up to a budget of tokens, and never waits for more.

    Jobs that can share a batch stand in one lane. Lanes take turns, and so do the jobs of a lane:
    one that a batch does not finish goes behind those that came meanwhile.
    """

    def __init__(self) -> None:
        self._arrivals: SimpleQueue[Job | None] = SimpleQueue()
        self._lanes: defaultdict[Hashable, deque[Job]] = defaultdict(deque)
        self._thread: threading.Thread | None = None
        self._starting = threading.Lock()
        self._is_closing = False

    @property
    def is_sound(self) -> bool:
        return self._thread is None or self._thread.is_alive()

    def submit(self, job: Job) -> None:
        """The thread starts here, so that an application may be forked, or have no lifespan."""
        if self._thread is None:
            self._start()
        self._arrivals.put(job)

    def _start(self) -> None:
        with self._starting:
            if self._thread is None:
                self._is_closing = False
                thread = threading.Thread(target=self._work, name="engine", daemon=True)
                thread.start()
                self._thread = thread

    def close(self) -> None:
        """Finishes what was submitted, and ends the thread."""
        with self._starting:
            if self._thread is not None:
                self._arrivals.put(None)
                self._thread.join()
                self._thread = None

    def _work(self) -> None:
        while self._lanes or not self._is_closing:
            if self._lanes:
                self._turn()
            else:
                self._admit(self._arrivals.get())
                self._admit_the_rest()

    def _admit(self, job: Job | None) -> None:
        if job is None:
            self._is_closing = True
        else:
            self._lanes[job.inquiry.key].append(job)

    def _admit_the_rest(self) -> None:
        while not self._arrivals.empty():
            self._admit(self._arrivals.get())

    def _turn(self) -> None:
        key, lane = next(iter(self._lanes.items()))
        served = _serve(lane)
        _report([job for job in served if job.outcome is not None])
        self._admit_the_rest()
        lane.extend(job for job in served if job.outcome is None)
        del self._lanes[key]
        if lane:
            self._lanes[key] = lane


def _serve(lane: deque[Job]) -> list[Job]:
    """Runs one batch from the head of a lane, and gives the jobs that left the lane for it."""
    head = lane[0]
    room = budget = head.inquiry.budget
    served: list[Job] = []
    shares: list[tuple[Job, slice]] = []
    batch: list[Any] = []
    while lane and room > 0:
        job = lane.popleft()
        if job.future.done():
            continue
        examples, tokens = job.draw(room, at_least_one=not batch)
        if examples:
            shares.append((job, slice(len(batch), len(batch) + len(examples))))
            batch += examples
            room -= tokens
        elif job.outcome is None:  # its next example does not fit, and will open the next batch
            lane.appendleft(job)
            break
        served.append(job)
    if batch:
        answers = None
        with contextlib.suppress(Exception):  # the job that is to blame will meet it again
            answers = head.inquiry.run(batch)
        for job, share in shares:
            job.take(batch[share], None if answers is None else answers[share])
        head.observe(budget - room)
    return served


def _report(jobs: list[Job]) -> None:
    """Wakes an event loop once for all the jobs that a batch has ended."""
    for loop in {job.future.get_loop() for job in jobs}:
        with contextlib.suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(_settle, [j for j in jobs if j.future.get_loop() is loop])


def _settle(jobs: list[Job]) -> None:
    for job in jobs:
        if not job.future.done():
            job.future.set_result(job.outcome)
