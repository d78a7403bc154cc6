"""Models, written as functions of matrices, and their adaptation to the protocol."""

import base64
import math
import threading
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from .blocks import Block, SettingError
from .call import Context, Message
from .data import Array, Dataset, Json, Layout, Variable, as_numbers, layout_of
from .settings import setting

_STATE_PREFIX = "state."


class Model(Block, ABC):
    """A type of model block. `x` has a row for each point and a column for each input; `y` one for each output.

    Write `predict`, and for a model that learns, `fit` or else `prepare` and `pullback`. Whatever it learns goes
    in `parameters` and `state`, which are all that is saved of it.
    """

    kind = "model"

    inputs: list[str] = setting(
        "The variables that it reads. If it is fitted, by default the targets' coordinates.", []
    )
    outputs: list[str] = setting("The variables that it gives. If it is fitted, by default the targets.", [])
    units: ClassVar[Mapping[str, str]] = {}
    """The units of inputs and outputs. Those left out take the units of the data that the model is fitted to."""
    bounds: Mapping[str, tuple[float, float]] = {}
    """Parameters of one number each, which the block's `parameters` or a search sets.

    Where they depend on the settings, declare `bounds = {}` and set them in `check`.
    """
    keep_gaps: ClassVar[bool] = False
    """Give `fit` and `prepare` every point, with NaN for a gap in a target, instead of leaving those points out."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.parameters: dict[str, Any] = {}
        """Arrays that gradients or a search may change."""
        self.state: dict[str, Any] = {}
        """Other arrays, or bytes, to save: scalers, or a pickled estimator."""
        self.seed = 0
        self.layout: Layout = {}
        """The dimensions that the rows of `x` run over, in row-major order, with their lengths."""
        self.data = Dataset()
        """The inputs as they came, with their coordinates."""

    @classmethod
    def schema(cls) -> Json:
        """The type's entry in the manifest."""
        schema = super().schema()
        if cls.bounds is not Model.bounds:
            doc = "Values of the bounded parameters. With all of them, the model needs no fitting."
            schema["attributes"].append({"name": "parameters", "type": "map(number)", "doc": doc})
        return schema

    def check(self) -> None:  # noqa: B027
        """Raises SettingError for a mistake in the settings. Not called for a model that is loaded after fitting."""

    @abstractmethod
    def predict(self, x: Array) -> ArrayLike:
        """The outputs. With one output, a flat array will do."""

    def fit(self, x: Array, y: Array, weights: Array) -> None:
        """The model's own fitting rule. There is a weight for each point."""
        raise NotImplementedError("the model has no fitting rule")

    def prepare(self, x: Array, y: Array, weights: Array) -> None:
        """Draws the first parameters for training by gradients, from `self.seed`, and fixes any scalers."""
        if _overrides(self, "fit"):
            self.fit(x, y, weights)

    def pullback(self, x: Array, dy: Array) -> tuple[Mapping[str, ArrayLike], ArrayLike]:
        """From the sensitivity of a loss to the outputs, that to each parameter and to `x`."""
        raise NotImplementedError("the model has no derivatives")


def _overrides(model: Model, method: str) -> bool:
    return getattr(type(model), method) is not getattr(Model, method)


def _arrays(values: Mapping[str, Any], prefix: str = "") -> Dataset:
    dataset = Dataset()
    for name, value in values.items():
        if isinstance(value, bytes):
            dataset[prefix + name] = Variable((), np.array(base64.b64encode(value).decode(), dtype=object), text=True)
        else:
            dataset[prefix + name] = Variable([f"{prefix}{name}_{i}" for i in range(np.ndim(value))], as_numbers(value))
    return dataset


def _value(v: Variable) -> Any:
    return base64.b64decode(v.values.item()) if v.text else v.values


class Held:
    """A model between calls, answering the protocol's requests for it."""

    def __init__(self, model: Model, settings: Json, signature: Json) -> None:
        self.model, self.settings, self.signature = model, settings, signature
        self.lock = threading.Lock()
        self._name_ports()

    def _name_ports(self) -> None:
        self.model.inputs = [port["name"] for port in self.signature["inputs"]]
        self.model.outputs = [port["name"] for port in self.signature["outputs"]]

    @classmethod
    def declared(cls, model: Model, settings: Json) -> "Held":
        """The model of a block, not yet fitted."""
        fits = _overrides(model, "fit")
        learns = fits or _overrides(model, "prepare")
        if not learns and not (model.inputs and model.outputs):
            raise SettingError("outputs" if model.inputs else "inputs", "the model needs both inputs and outputs")
        model.check()
        given = settings.get("parameters", {}) if type(model).bounds is not Model.bounds else {}
        for name in sorted(given.keys() - model.bounds.keys()):
            valid = ", ".join(model.bounds)
            raise SettingError("parameters", f'the model has no parameter "{name}". Choose from {valid}', name)
        for name, (low, high) in model.bounds.items():
            value = given.get(name, (low + high) / 2)
            if not low <= value <= high:
                raise SettingError("parameters", f"{name} must lie between {low} and {high}, not at {value}", name)
            model.parameters[name] = np.asarray(value, dtype=np.float64)
        signature = {
            "inputs": [{"name": name, "units": model.units.get(name, "")} for name in model.inputs],
            "outputs": [{"name": name, "units": model.units.get(name, "")} for name in model.outputs],
            "ready": not learns and len(given) == len(model.bounds),
            "fits": fits,
            "derivatives": "first" if _overrides(model, "pullback") else "",
            "bounds": [{"name": name, "low": low, "high": high} for name, (low, high) in model.bounds.items()],
        }
        return cls(model, settings, signature)

    @classmethod
    def loaded(cls, of: type[Model], config: Json, state: Dataset) -> "Held":
        """What `save` gave."""
        model = of.from_json(config["settings"], None)
        for name, v in state.items():
            into = model.state if name.startswith(_STATE_PREFIX) else model.parameters
            into[name.removeprefix(_STATE_PREFIX)] = _value(v)
        return cls(model, config["settings"], config["signature"])

    def handle(self, request: Message, context: Context) -> Message:
        """Answers a request about this model."""
        model, data = self.model, request.data
        with self.lock:
            model.context = context
            try:
                match request.method:
                    case "predict":
                        y = model.predict(self._enter(data["inputs"]))
                        return Message(data={"outputs": self._dataset(self.signature["outputs"], y)})
                    case "pullback":
                        x = self._enter(data["inputs"])
                        dp, dx = model.pullback(x, self._matrix("outputs", data["sensitivity"]))
                        ports = [{"name": port["name"]} for port in self.signature["inputs"]]
                        return Message(data={"parameters": self._gradients(dp), "inputs": self._dataset(ports, dx)})
                    case "parameters":
                        return Message(data={"parameters": _arrays(model.parameters)})
                    case "save":
                        state = Dataset(_arrays(model.parameters) | _arrays(model.state, _STATE_PREFIX))
                        config = {"settings": self.settings, "signature": self.signature}
                        return Message(header={"config": config}, data={"state": state})
                    case "set_parameters":
                        model.parameters.update({name: _value(v) for name, v in data["parameters"].items()})
                    case "prepare" if self.signature["ready"]:
                        pass  # fitted further, from where it stands
                    case "fit" | "prepare":
                        self._learn(request)
                    case other:
                        raise NotImplementedError(f"there is no method {other}")
            finally:
                model.data = Dataset()
            self.signature["ready"] = True
            return Message(header={"signature": self.signature})

    def _enter(self, inputs: Dataset, *more: Variable) -> Array:
        self.model.data, self.model.layout = inputs, layout_of([*inputs.values(), *more])
        return self._matrix("inputs", inputs)

    def _matrix(self, side: str, data: Dataset) -> Array:
        columns = [data[port["name"]].broadcast(self.model.layout) for port in self.signature[side]]
        if len(columns) == 1 and columns[0].flags.writeable:  # one large input is not copied
            return columns[0].reshape(-1, 1)
        return np.stack(columns, axis=-1).reshape(-1, len(columns))

    def _dataset(self, ports: list[Json], values: ArrayLike) -> Dataset:
        matrix, layout = as_numbers(values), self.model.layout
        shape = (math.prod(layout.values()), len(ports))
        if matrix.shape != shape and (*matrix.shape, 1) != shape:
            names = ", ".join(port["name"] for port in ports)
            raise ValueError(f"the model gave the shape {matrix.shape} for {names}, not {shape}")
        columns = matrix.reshape(shape).T
        return Dataset(
            (port["name"], Variable(tuple(layout), column.reshape(tuple(layout.values())), units=port.get("units", "")))
            for port, column in zip(ports, columns, strict=True)
        )

    def _gradients(self, gradients: Mapping[str, ArrayLike]) -> Dataset:
        for name, value in self.model.parameters.items():
            if name not in gradients or np.shape(gradients[name]) != np.shape(value):
                raise ValueError(f"pullback must give the parameter {name} a gradient of the shape {np.shape(value)}")
        return _arrays({name: gradients[name] for name in self.model.parameters})

    def _learn(self, request: Message) -> None:
        model, inputs, targets = self.model, request.data["inputs"], request.data["targets"]
        if not self.signature["ready"]:
            self.signature |= {"inputs": request.header["input_ports"], "outputs": request.header["target_ports"]}
            self._name_ports()
        elif len(request.header["target_ports"]) < len(model.outputs):
            raise SettingError("targets", "the model's own rule needs all its outputs as targets")
        x = self._enter(inputs, *targets.values())
        y = self._matrix("outputs", targets)
        given = next(iter(request.data.get("weights", {}).values()), Variable((), 1.0))
        weights = given.broadcast(model.layout).flatten()
        whole = ~np.isnan(y).any(axis=1) & ~np.isnan(weights)
        if not model.keep_gaps and not whole.all():
            if not whole.any():
                raise ValueError("no point has a value for every target")
            x, y, weights, model.layout = x[whole], y[whole], weights[whole], {"point": int(whole.sum())}
        model.seed = request.header.get("seed", 0)
        (model.fit if request.method == "fit" else model.prepare)(x, y, weights)
