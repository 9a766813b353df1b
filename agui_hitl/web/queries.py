"""Refusing a misspelt query parameter. Ignoring it would turn a filtered list into a whole one."""

from collections.abc import Collection, Iterator, Mapping
from difflib import SequenceMatcher

from fastapi.dependencies.models import Dependant
from fastapi.security import APIKeyQuery

from agui_hitl.core.errors import InvalidInput

# CopilotKit adds this to its requests for threads.
_UNRELATED = ("agentId",)
_ENDINGS = ("", "s", "es", "id", "ids", "name")


def check(given: Mapping[str, str], route: Dependant) -> None:
    """Raise InvalidInput for a near miss of the route's own parameters. Others are not ours."""
    missing = [field.alias for field in route.query_params if field.alias not in given]
    declared = {*_declared(route), *_UNRELATED}
    for name in given:
        if name not in declared and (meant := _meant(name, missing)):
            raise InvalidInput(f"{name}: there is no such query parameter. Use {meant}.")


def _declared(dependant: Dependant) -> Iterator[str]:
    yield from (field.alias for field in dependant.query_params)
    if isinstance(dependant.call, APIKeyQuery):
        yield dependant.call.model.name
    for dependency in dependant.dependencies:
        yield from _declared(dependency)


def _meant(name: str, choices: Collection[str]) -> str | None:
    if len(name) > 32:
        return None
    plain = "".join(filter(str.isalnum, name.lower()))
    for choice in choices:
        right = choice.lower()
        if plain in (right.removesuffix("id") + ending for ending in _ENDINGS):
            return choice
        if abs(len(plain) - len(right)) <= 1 and SequenceMatcher(None, plain, right).ratio() >= 0.8:
            return choice
    return None
