"""Finding the JSON of a call that a card can show, and that reads back as the values that run."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError

from agui_hitl.core import jsontext
from agui_hitl.core.jsontext import Json
from agui_hitl.tools.parameters import Arguments
from agui_hitl.tools.writing import NOTHING, proposals, same, stand_in


class Canonical:
    """Reads and writes the arguments of one tool.

    Args:
        by_name: Read the fields of nested models by their names too, not only by their aliases.
    """

    def __init__(self, model: type[BaseModel], by_name: bool) -> None:
        self._model = model
        self._by_name = by_name or None
        self._fields = {str(info.alias): field for field, info in model.model_fields.items()}
        self._infos = {name: model.model_fields[field] for name, field in self._fields.items()}
        self._stand_ins = {
            name: shown
            for name, info in self._infos.items()
            if not info.validate_default and (shown := stand_in(info.default)) is not NOTHING
        }
        self._lossy = [
            name
            for name, shown in self._stand_ins.items()
            if not same(shown, self._infos[name].default)
        ]

    def arguments(self, text: str) -> Arguments | None:
        """Validate a call. The result is None if no JSON reads back as the same values."""
        model = self.read(text)
        with suppress(Exception):
            # What runs is read back from this, perhaps days later on another worker.
            written = model.model_dump_json(by_alias=True, round_trip=True, warnings=False)
            if self.read(written) == model:
                return Arguments(written, self._values(model))
        return self._one_by_one(self._with_converted_defaults(text, model))

    def read(self, text: str) -> BaseModel:
        """Validate, and take a default's stand-in for the default itself where it must be."""
        try:
            model = self._parse(text)
        except ValidationError as error:
            if not (refused := self._standing_in(text, _blamed(error))):
                raise
            return self.read(_without(text, refused))
        changed = {name for name in self._lossy if not self._has_default(model, name)}
        lost = set(filter(self._is_of_its_type, self._standing_in(text, changed)))
        return self._parse(_without(text, lost)) if lost else model

    def _parse(self, text: str) -> BaseModel:
        if self._by_name:  # That would open the neutral names of the parameters too.
            given = jsontext.loads_object(text) or {}
            if unknown := given.keys() - self._fields.keys():
                raise ValidationError.from_exception_data(
                    "Arguments",
                    [{"type": "extra_forbidden", "loc": (key,), "input": None} for key in unknown],
                )
        return self._model.model_validate_json(text, by_name=self._by_name)

    def _standing_in(self, text: str, names: set[str]) -> set[str]:
        names = names & self._stand_ins.keys()
        given = (jsontext.loads_object(text) if names else None) or {}
        return {n for n in names & given.keys() if jsontext.same(given[n], self._stand_ins[n])}

    def _has_default(self, model: BaseModel, name: str) -> bool:
        return same(getattr(model, self._fields[name]), self._infos[name].default)

    def _is_of_its_type(self, name: str) -> bool:
        info = self._infos[name]
        try:
            adapter = TypeAdapter[Any](info.rebuild_annotation())
            return same(adapter.validate_python(info.default, strict=True), info.default)
        except Exception:
            return False

    def _with_converted_defaults(self, text: str, model: BaseModel) -> BaseModel:
        """Give `folder: Path = "."` a Path, since that is what the "." on its card reads as."""
        given = jsontext.loads_object(text, exact=True) or {}
        for name, shown in self._stand_ins.items():
            if name not in given:
                with suppress(Exception):
                    converted = self.read(jsontext.dumps(given | {name: shown}))
                    again = stand_in(getattr(converted, self._fields[name]))
                    # Not `folder: Path = ""`, which would become another value.
                    if again is not NOTHING and str(again) == str(shown):
                        given[name], model = shown, converted
        return model

    def _one_by_one(self, model: BaseModel) -> Arguments | None:
        """Try the next way to write each parameter that does not read back, until all do."""
        values = self._values(model)
        ways = {name: self._ways(model, name) for name in values}
        chosen: Json = {}
        wrong = set(values)
        while True:
            for name in wrong:
                try:
                    chosen[name] = next(ways[name])
                except StopIteration:
                    return None
            shown = {name: chosen[name] for name in values if chosen[name] is not NOTHING}
            text = jsontext.dumps(shown)
            try:
                read = self._values(self.read(text))
            except Exception as error:
                # A validator that was not made for a default, and raises, names no field.
                unset = {name for name in shown if self._is_unset(model, name)}
                blamed = _blamed(error) if isinstance(error, ValidationError) else unset
                if not (wrong := blamed & values.keys()):
                    return None
                continue
            for name in values.keys() - shown.keys():
                if self._infos[name].default_factory is None:  # Pydantic may have copied it.
                    read[name] = values[name] = self._infos[name].default
            if not (wrong := {name for name in values if not same(read[name], values[name])}):
                return Arguments(text, read)

    def _ways(self, model: BaseModel, name: str) -> Iterator[Any]:
        field, is_unset = self._fields[name], self._is_unset(model, name)
        if is_unset and name in self._stand_ins:
            yield self._stand_ins[name]
        if (dumped := _dumped(model, field, by_alias=True)) is not NOTHING:
            yield dumped
        yield from proposals(getattr(model, field), _dumped(model, field, by_alias=False))
        if is_unset:
            yield NOTHING

    def _is_unset(self, model: BaseModel, name: str) -> bool:
        return self._fields[name] not in model.model_fields_set

    def _values(self, model: BaseModel) -> dict[str, Any]:
        return {name: getattr(model, field) for name, field in self._fields.items()}


def _dumped(model: BaseModel, field: str, by_alias: bool) -> Any:
    try:
        text = model.model_dump_json(
            include={field}, by_alias=by_alias, round_trip=True, warnings=False
        )
        return next(iter(jsontext.loads(text, "The arguments").values()), NOTHING)
    except Exception:
        return NOTHING


def _blamed(error: ValidationError) -> set[str]:
    return {str(problem["loc"][0]) for problem in problems_of(error) if problem["loc"]}


def problems_of(error: ValidationError) -> list[Any]:
    """List the problems, unless that would take more memory than the input did."""
    return error.errors(include_url=False) if error.error_count() <= 5_000 else []


def _without(text: str, names: set[str]) -> str:
    given = jsontext.loads_object(text, exact=True) or {}
    return jsontext.dumps({name: value for name, value in given.items() if name not in names})
