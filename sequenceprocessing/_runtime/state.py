"""What a program with cached attention remembers between runs."""

from __future__ import annotations

from typing import Callable, NoReturn, TypeVar

from .._bridge.state import NativeState

T = TypeVar("T")


class State:
    """The keys and values of the tokens so far, from `Program.new_state`.

        state = program.new_state()
        for piece in pieces:
            program.run({"x": piece}, state=state)

    A state serves one program, and one thread at a time. A run that fails leaves it as it was.
    """

    def __init__(self, program: object, native: NativeState) -> None:
        self._program = program
        self._native = native

    @property
    def length(self) -> int:
        """How many tokens it holds."""
        return self._native.length()

    def copy(self) -> State:
        """A state that goes its own way from here, as a beam or a shared prompt needs."""
        return State(self._program, NativeState(self._native))

    def reset(self) -> None:
        """Forgets every token."""
        self._native.reset()

    def __copy__(self) -> State:
        return self.copy()

    def __deepcopy__(self, memo: object) -> State:
        return self.copy()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a State cannot be pickled; run its tokens again in the other process")

    def __repr__(self) -> str:
        return f"<State of {self.length} tokens>"


def new_state(program: object) -> State:
    return State(program, NativeState())


def run_piece(program: object, state: object, run: Callable[[], T], keep: bool = True) -> T:
    """Calls `run`, which runs `program` once, with the caches of `state`."""
    if state is None:
        raise ValueError("state: the program has a cache, so pass one from program.new_state()")
    if not isinstance(state, State):
        raise TypeError(f"state: expected one from program.new_state(), got {type(state).__name__}")
    if state._program is not program:
        raise ValueError("state: it belongs to another program")
    return state._native.lend(run, keep)
