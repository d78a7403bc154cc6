"""The kinds of block that are stages, and what all blocks have in common."""

import copy
import inspect
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self, get_type_hints

from .call import Context
from .data import Array, Dataset, Json, Ref, Variable
from .settings import Setting, read, type_name


class SettingError(Exception):
    """A mistake in the spec. Thalweg quotes the setting's line, and the name within it if one is given."""

    def __init__(self, setting: str, message: str, name: str = "") -> None:
        super().__init__(message)
        self.setting, self.name = setting, name


def _declared(block: type) -> dict[str, tuple[Setting, Any]]:
    hints = get_type_hints(block)
    settings = {name: value for name, value in inspect.getmembers(block) if isinstance(value, Setting)}
    if unannotated := settings.keys() - hints.keys():
        raise TypeError(f"the setting {block.__name__}.{unannotated.pop()} needs a type annotation")
    return {name: (settings[name], hint) for name, hint in hints.items() if name in settings}


class Block:
    """A type of block, named after its class in snake case and documented by its docstring."""

    kind: ClassVar[str]

    def __init__(self, **settings: Any) -> None:
        self.context = Context()
        declared = _declared(type(self))
        if unknown := settings.keys() - declared.keys():
            raise TypeError(f"{type(self).__name__} has no setting {unknown.pop()}")
        for name, (declaration, _) in declared.items():
            if name not in settings and declaration.default is ...:
                raise TypeError(f"{type(self).__name__} needs the setting {name}")
            setattr(self, name, settings[name] if name in settings else copy.deepcopy(declaration.default))

    @classmethod
    def type_name(cls) -> str:
        """The name that follows the plugin's own in a spec."""
        return re.sub(r"(?<=[a-z0-9])(?=[A-Z][a-z])", "_", cls.__name__).lower()

    @classmethod
    def schema(cls) -> Json:
        """The type's entry in the manifest."""
        attributes = [declaration.attribute(name, hint) for name, (declaration, hint) in _declared(cls).items()]
        doc = inspect.cleandoc(cls.__doc__ or "")
        return {"kind": cls.kind, "type": cls.type_name(), "doc": doc, "attributes": attributes}

    @classmethod
    def from_json(cls, given: Json, load: Callable[[str, list[Ref]], Dataset] | None) -> Self:
        """A block with the settings that the host sent. Without load, those that are data stay references."""
        settings = {}
        for name, (_, hint) in _declared(cls).items():
            if name not in given:
                continue
            value = settings[name] = read(given[name], hint)
            if load and type_name(hint) == "dataset":
                settings[name] = load(name, value)
            elif load and type_name(hint) == "variable":
                settings[name] = load(name, [value])[value.variable]
        return cls(**settings)


@dataclass
class Description:
    """What a stage will give: variables with shapes but no values, and the names of values that specs may read."""

    dataset: Dataset | None = None
    values: list[str] = field(default_factory=list)
    chosen: list[str] = field(default_factory=list)
    """Defaults that were picked for this block, as "name = value" lines for the plan."""
    threads: int = 1
    """The most threads that the stage can use."""


@dataclass
class Result:
    """What a stage gives, with one line for the person watching."""

    dataset: Dataset | None = None
    values: Json = field(default_factory=dict)
    summary: str = ""


class Stage(Block, ABC):
    """A block that runs once and is then cached."""

    @abstractmethod
    def describe(self) -> dict[str, Variable] | Description:
        """Checks the settings and says what run will give. Settings that are data have no values yet."""

    @abstractmethod
    def run(self) -> dict[str, Variable] | Result:
        """Computes what describe promised."""


class Data(Stage):
    """A type of data block. NaN in its result is a gap."""

    kind = "data"


class Solver(Stage):
    """A type of solver block. Its result must be finite."""

    kind = "solver"


class Metric(Block, ABC):
    """A type of metric block. Thalweg adds the settings that all metrics have, lines the values up and drops gaps."""

    kind = "metric"

    @classmethod
    def schema(cls) -> Json:
        """The type's entry in the manifest."""
        return super().schema() | {"score": True}

    @abstractmethod
    def score(self, predicted: Array, observed: Array) -> float:
        """The score of two flat arrays, or NaN where it is undefined."""
