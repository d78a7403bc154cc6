"""Expressions, domains and pde blocks, as a solver receives them."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .data import Array, Json

_OPERATIONS: dict[str, Callable[..., Any]] = {
    "neg": np.negative,
    "abs": np.abs,
    "floor": np.floor,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "log": np.log,
    "tanh": np.tanh,
    "sin": np.sin,
    "cos": np.cos,
    "atan": np.arctan,
    "erf": np.vectorize(math.erf, otypes=[float]),
    "erfc": np.vectorize(math.erfc, otypes=[float]),
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "min": np.minimum,
    "max": np.maximum,
    "pow": np.power,
    "less": np.less,
    "less_equal": np.less_equal,
    "equal": np.equal,
    "where": np.where,
}


@dataclass(frozen=True, eq=False)
class Expression:
    """A node of an expression tree: a "const" with a value, a "var" with a name, the derivative "d" of its
    argument along the coordinate name, or an operation such as "add" or "sin". Equal subtrees are one object.
    """

    op: str
    args: tuple["Expression", ...] = ()
    name: str = ""
    value: float = 0.0

    @classmethod
    def from_json(cls, nodes: list[Json]) -> Self:
        """Builds the tree from the protocol's list, in which operands come first."""
        built: list[Self] = []
        for node in nodes:
            args = tuple(built[i] for i in node.get("args", ()))
            built.append(cls(node["op"], args, node.get("name", ""), float(node.get("value", 0))))
        return built[-1]

    def evaluate(
        self,
        names: Mapping[str, "ArrayLike | Expression"],
        derivative: Callable[[Array, str], ArrayLike] | None = None,
    ) -> Array:
        """The value with NumPy. A name may stand for another expression; derivative(values, coordinate) does "d"."""
        known: dict[Expression, Array] = {}

        def value_of(node: Expression) -> Array:
            if node not in known:
                known[node] = np.asarray(compute(node), dtype=np.float64)
            return known[node]

        def compute(node: Expression) -> Any:
            args = [value_of(arg) for arg in node.args]
            if node.op == "const":
                return node.value
            if node.op == "var":
                meaning = names[node.name]
                return value_of(meaning) if isinstance(meaning, Expression) else meaning
            if node.op != "d":
                return _OPERATIONS[node.op](*args)
            if derivative is None:
                raise ValueError(f"the expression has a derivative along {node.name}")
            return derivative(args[0], node.name)

        with np.errstate(all="ignore"):  # both sides of a choice are worked out
            return value_of(self)


@dataclass(frozen=True)
class Unknown:
    """A number to be estimated within bounds."""

    low: float
    high: float


@dataclass(frozen=True)
class Axis:
    """One coordinate of a domain."""

    name: str
    low: float
    high: float
    periodic: bool = False


@dataclass(frozen=True)
class Domain:
    """A region of space and time."""

    space: list[Axis]
    time: Axis | None = None
    units: dict[str, str] = field(default_factory=dict)

    @classmethod
    def from_json(cls, domain: Json) -> Self:
        """Reads the protocol's form."""
        time = Axis(**domain["time"]) if "time" in domain else None
        return cls([Axis(**axis) for axis in domain.get("space", ())], time, domain.get("units", {}))


@dataclass(frozen=True)
class Equation:
    """left == right. An initial or boundary condition also names the field that it belongs to."""

    left: Expression
    right: Expression
    field: str = ""


def _equations(entries: list[Json] | None) -> list[Equation]:
    read = Expression.from_json
    return [Equation(read(e["left"]), read(e["right"]), e.get("field", "")) for e in entries or ()]


@dataclass(frozen=True)
class Boundary:
    """A boundary block: where `on` is not 0, or what the others leave (`rest`), or the one point `at`."""

    on: Expression | None
    conditions: list[Equation]
    rest: bool = False
    at: list[float] | None = None


@dataclass(frozen=True)
class Problem:
    """A checked pde block. A parameter is a float, an Expression, an Unknown or a Ref."""

    domain: Domain
    fields: list[str]
    parameters: dict[str, Any]
    derived: dict[str, Expression]
    equations: list[Equation]
    initial: list[Equation]
    boundaries: list[Boundary]
    units: dict[str, str]

    @classmethod
    def from_json(cls, pde: Json, read_setting: Callable[[Any], Any]) -> Self:
        """Reads the protocol's form."""
        boundaries = [
            Boundary(
                Expression.from_json(b["on"]) if b["on"] else None,
                _equations(b["conditions"]),
                b.get("rest", False),
                b.get("at"),
            )
            for b in pde.get("boundaries", ())
        ]
        return cls(
            Domain.from_json(pde["domain"]),
            pde["fields"],
            read_setting(pde["parameters"] or {}),
            read_setting(pde["derived"] or {}),
            _equations(pde["equations"]),
            _equations(pde.get("initial")),
            boundaries,
            pde.get("units", {}),
        )
