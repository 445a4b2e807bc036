"""What a dialect is made of."""

from collections.abc import Awaitable
from typing import Annotated, Any, Callable, NamedTuple, TypeVar, Union, get_type_hints

from msgspec import Meta

Handler = TypeVar("Handler", bound=Callable[..., Awaitable[Any]])
Count = Annotated[int, Meta(ge=1, le=2**31)]
Share = Annotated[float, Meta(ge=0, lt=1)]
Texts = Union[str, list[str]]


class Route(NamedTuple):
    """`answer` takes a `Call`, the body if there is one, and the path's parameters by name."""

    method: str
    path: str
    answer: Callable[..., Awaitable[Any]]
    request: Any  # the type of the body, or None
    response: Any


class Dialect:
    def __init__(self, name: str, error: Callable[[int, str], Any]) -> None:
        """`error` makes a body from a status and a message."""
        self.name = name
        self.error = error
        self.routes: list[Route] = []

    def route(self, method: str, *paths: str) -> Callable[[Handler], Handler]:
        """The types of a handler's `body` and result are its route's schema."""

        def add(answer: Handler) -> Handler:
            types = get_type_hints(answer, include_extras=True)
            request, response = types.get("body"), types["return"]
            self.routes += [Route(method, path, answer, request, response) for path in paths]
            return answer

        return add
