"""Settings: declared as annotated class attributes, and read from the protocol's JSON."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, NewType, Union, get_args, get_origin

from .data import Dataset, Json, Ref, Variable
from .equations import Domain, Expression, Problem, Unknown

ModelRef = NewType("ModelRef", Ref)
"""The annotation of a setting that names a model, which Context.predict runs."""

_TYPE_NAMES: dict[Any, str] = {
    float: "number",
    int: "integer",
    str: "string",
    bool: "bool",
    Path: "path",
    Expression: "expression",
    Dataset: "dataset",
    Variable: "variable",
    ModelRef: "model",
    Domain: "domain",
    Problem: "pde",
    Any: "any",
}


@dataclass(frozen=True)
class Setting:
    """What setting() declares."""

    doc: str
    default: Any
    limits: Json

    def attribute(self, name: str, annotation: Any) -> Json:
        """The setting's entry in a schema."""
        presence = {"required": True} if self.default is ... else {"default": self.default}
        return {"name": name, "type": type_name(annotation), "doc": self.doc} | presence | self.limits


def setting(
    doc: str,
    default: Any = ...,
    *,
    choices: Sequence[str] | None = None,
    min: float | None = None,
    max: float | None = None,
) -> Any:
    """Declares a setting, whose type is the attribute's annotation. Without a default it is required."""
    return Setting(doc, default, {"choices": choices, "min": min, "max": max})


def _without_none(annotation: Any) -> Any:
    others = [arg for arg in get_args(annotation) if arg is not NoneType]
    return others[0] if get_origin(annotation) in (Union, UnionType) and len(others) == 1 else annotation


def type_name(annotation: Any) -> str:
    """The protocol's name for the type of a setting."""
    annotation = _without_none(annotation)
    container = {list: "list", dict: "map"}.get(get_origin(annotation))
    if container:
        return f"{container}({type_name(get_args(annotation)[-1])})"
    if annotation not in _TYPE_NAMES:
        raise TypeError(f"a setting cannot have the type {annotation}")
    return _TYPE_NAMES[annotation]


def read(value: Any, annotation: Any = Any) -> Any:
    """A value from the protocol. JSON does not tell 1 from 1.0, so the annotation does; under Any, 1 is an int."""
    annotation = _without_none(annotation)
    element = get_args(annotation)[-1] if get_args(annotation) else Any
    match value:
        case {"$path": path}:
            return Path(path)
        case {"$ref": ref}:
            return Ref(**ref)
        case {"$unknown": bounds}:
            return Unknown(**bounds)
        case {"$expression": nodes}:
            return Expression.from_json(nodes)
        case {"$domain": domain}:
            return Domain.from_json(domain)
        case {"$pde": pde}:
            return Problem.from_json(pde, lambda entries: read(entries, dict[str, float]))
        case dict():
            return {name: read(item, element) for name, item in value.items()}
        case list():
            return [read(item, element) for item in value]
    return annotation(value) if annotation in (int, float) else value
