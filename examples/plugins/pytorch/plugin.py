"""Any PyTorch module as a differentiable Thalweg model."""

import io
import math
import os
import sys
import threading
import types
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from thalweg import Array, Model, SettingError, setting

os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # cuBLAS repeats its results only with this
if "OMP_NUM_THREADS" not in os.environ:  # a stage has one core, and results vary with the number of threads
    torch.set_num_threads(1)
torch.use_deterministic_algorithms(True, warn_only=True)
torch.backends.cudnn.enabled = False  # its recurrent layers have no gradients outside training mode
_SEEDING = threading.Lock()  # PyTorch has one random state, and stages run at the same time


class Module(Model):
    """A torch.nn.Module, which maps [points, inputs] to [points, outputs]. It runs in evaluation mode: no dropout."""

    file: Path = setting("The file that defines the module, importing only installed packages. A fit keeps a copy.")
    build: str = setting("The class or function in that file that makes the module.")
    arguments: dict[str, Any] = setting("Keyword arguments for it. A whole number is passed as an int.", {})
    weights: Path | None = setting("A state_dict to start from, as torch.save wrote it.", None)
    flatten: bool = setting("If false, the module gets [*dimensions, inputs], as a convolution or an LSTM needs.", True)
    scale: bool = setting("Standardise the inputs and outputs for it.", True)
    precision: str = setting("What it computes in.", "float64", choices=["float64", "float32"])
    device: str = setting('Where it computes, such as "cpu" or "cuda:1". "auto" is a GPU if there is one.', "auto")

    keep_gaps = True

    def check(self) -> None:
        self.state["source"] = self.file.read_bytes()
        if not callable(getattr(self._source, self.build, None)):
            raise SettingError("build", f"{self.file.name} has no class or function {self.build}")

    @cached_property
    def _source(self) -> types.ModuleType:
        source = types.ModuleType(f"network_{abs(hash(self.state['source']))}")
        sys.modules[source.__name__] = source
        exec(compile(self.state["source"], self.file, "exec"), vars(source))
        return source

    @cached_property
    def _place(self) -> dict[str, Any]:
        best = "cuda" if torch.cuda.is_available() else "cpu"
        return {"device": best if self.device == "auto" else self.device, "dtype": getattr(torch, self.precision)}

    @cached_property
    def _module(self) -> Any:
        with _SEEDING:
            torch.manual_seed(int(self.state["seed"]))
            module = getattr(self._source, self.build)(**self.arguments).to(**self._place).eval()
        if "start" in self.state:
            module.load_state_dict(torch.load(io.BytesIO(self.state["start"]), "cpu", weights_only=True))
        return module

    def prepare(self, x: Array, y: Array, weights: Array) -> None:
        self.state["seed"] = self.seed
        if self.weights:
            self.state["start"] = self.weights.read_bytes()
        for side, values in {"x": x, "y": y}.items():
            mean, spread = (np.nanmean(values, 0), np.nanstd(values, 0)) if self.scale else (0.0, 1.0)
            self.state[f"{side}_mean"], self.state[f"{side}_spread"] = mean, np.where(spread > 0, spread, 1.0)
        trainable = {name: value for name, value in self._module.named_parameters() if value.requires_grad}
        self.parameters = {name: _array(value) for name, value in trainable.items()}

    def _forward(self, x: Array, differentiate: bool) -> tuple[Any, Any, dict[str, Any]]:
        def tensor(values: Array) -> Any:
            return torch.tensor(values, requires_grad=differentiate, **self._place)

        inputs = tensor((x - self.state["x_mean"]) / self.state["x_spread"])
        parameters = {name: tensor(value) for name, value in self.parameters.items()}
        points = (math.prod(self.layout.values()),) if self.flatten else tuple(self.layout.values())
        with torch.set_grad_enabled(differentiate):
            outputs = torch.func.functional_call(self._module, parameters, (inputs.reshape(*points, -1),))
            if (*points, len(self.outputs)) not in (tuple(outputs.shape), (*outputs.shape, 1)):
                raise ValueError(
                    f"the module gave the shape {tuple(outputs.shape)}, not {(*points, len(self.outputs))}"
                )
            return outputs.reshape(len(x), -1), inputs, parameters

    def predict(self, x: Array) -> Array:
        outputs, _, _ = self._forward(x, differentiate=False)
        return np.asarray(_array(outputs) * self.state["y_spread"] + self.state["y_mean"])

    def pullback(self, x: Array, dy: Array) -> tuple[dict[str, Array], Array]:
        outputs, inputs, parameters = self._forward(x, differentiate=True)
        sensitivity = torch.tensor(dy * self.state["y_spread"], **self._place)
        dx, *dp = torch.autograd.grad(outputs, [inputs, *parameters.values()], sensitivity, materialize_grads=True)
        return dict(zip(parameters, map(_array, dp), strict=True)), _array(dx) / self.state["x_spread"]


def _array(tensor: Any) -> Array:
    return np.array(tensor.detach().cpu().numpy(), dtype=np.float64)
