"""Finding the user's Service by name."""

import importlib
import sys
import traceback
from pathlib import Path
from types import ModuleType

from agui_hitl.agent import Agent
from agui_hitl.cli.exits import Failed
from agui_hitl.service import Service


def load_service(target: str) -> Service:
    place, _, name = target.rpartition(":")
    if not place or target.endswith(".py"):
        place, name = target, ""
    members = vars(_import(place))
    servable = [key for key, value in members.items() if isinstance(value, Service | Agent)]
    if not name:
        name = _only([key for key in servable if isinstance(members[key], Service)] or servable)
    if name not in servable:
        if name in members:
            kind = type(members[name]).__name__
            problem = f"{target} is of type {kind}, not a Service or an Agent."
        else:
            problem = f"{place} has nothing named {name!r}." if name else "Name what to serve."
        choices = " or ".join(f"{place}:{key}" for key in servable)
        hint = f"Try {choices}." if choices else f"{place} holds no Service or Agent."
        raise Failed(f"{problem} {hint}")
    found = members[name]
    return found if isinstance(found, Service) else Service(found)


def _only(names: list[str]) -> str:
    return names[0] if len(names) == 1 else ""


def _import(place: str) -> ModuleType:
    name, file = place, Path(place).absolute() if place.endswith(".py") else None
    sys.path.insert(0, str(Path.cwd()))
    if file:
        if not file.is_file():
            raise Failed(f"There is no file {place}.")
        name = file.stem
        sys.path.insert(0, str(file.parent))
    if not all(name.split(".")) or "/" in name or (file and "." in name):
        raise Failed(f"{place!r} cannot be imported. Use module:object.")
    try:
        module = importlib.import_module(name)
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            raise Failed(f"There is no module {name} in {Path.cwd()}.") from None
        raise Failed(f"Importing {place} failed.\n{_trace(error)}") from None
    if file and module.__file__ != str(file):
        raise Failed(f"Rename {place}: another module is called {name}.")
    return module


def _trace(error: Exception) -> str:
    """The traceback from where the user's code begins."""
    report = traceback.TracebackException.from_exception(error)
    ours = (__file__, importlib.__file__, "<frozen importlib")
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(ours)]
    return "".join(report.format()).rstrip()
