"""Any mix of parameters, in any kind of callable, runs with what its card shows."""

import functools
import json
import random

import pytest
from jsonschema import Draft202012Validator

from agui_hitl import ToolContext, tool
from tests.tools.test_values import DEFAULTS, UNSET, VALUES

NAMES = ["a", "json", "_id", "model_x", "p0", "p1", "schema", "copy", "args", "function", "name"]
SHAPES = ["function", "partial", "keyword", "method", "object", "decorated"]


def generate(rng):
    """Return a callable that returns its arguments, a call, its card, and the defaults it gets."""
    scope, sources, given, card, gets = {"ToolContext": ToolContext}, [], {}, {}, {}
    names = rng.sample(NAMES, rng.randint(1, 5))
    required = rng.randint(0, len(names))
    for at, name in enumerate(names):
        hint = rng.choice([f"T{at}", f"'T{at}'"])
        if at < required:
            scope[f"T{at}"], given[name], card[name] = rng.choice(VALUES)
            sources.append(f"{name}: {hint}")
        else:
            scope[f"T{at}"], scope[f"D{at}"], card[name], gets[name] = rng.choice(DEFAULTS)
            sources.append(f"{name}: {hint} = D{at}")
    sources.append("ctx: 'ToolContext' = None")
    sources.insert(rng.randint(1, len(names)), rng.choice("/*"))
    shape = rng.choice(SHAPES)
    first = {"partial": ["db: 'Unknown'"], "method": ["self"], "object": ["self"]}.get(shape, [])
    last = ["db: 'Unknown' = None"] if shape == "keyword" else []
    exec(f"def run({', '.join(first + sources + last)}): return locals()", scope)
    run = scope["run"]
    holder = type("Holder", (), {"run": run, "__call__": run})()
    function = {
        "function": run,
        "partial": functools.partial(run, "ours"),
        "keyword": functools.partial(run, db="ours"),
        "method": holder.run,
        "object": holder,
        "decorated": functools.wraps(run)(lambda *args, **kwargs: run(*args, **kwargs)),
    }[shape]
    return function, given, {k: v for k, v in card.items() if v is not UNSET}, gets


@pytest.mark.parametrize("seed", range(150))
def test_a_generated_signature_runs(seed):
    function, given, card, gets = generate(random.Random(seed))
    made = tool(function)
    assert made.spec.parameters["properties"].keys() == given.keys() | gets.keys()
    Draft202012Validator(made.spec.parameters).validate(given)
    proposed = made.parameters.validate(json.dumps(given))
    assert json.loads(proposed.json) == card
    restored = made.parameters.restore(proposed.json)
    assert restored == proposed
    ran = made.function(**restored.values, **{made.parameters.context_name: "context"})
    assert (ran["ctx"], ran.get("db", "ours")) == ("context", "ours")
    assert {name: ran[name] for name in restored.values} == restored.values
    assert {name: repr(ran[name]) for name in gets} == {k: repr(v) for k, v in gets.items()}
