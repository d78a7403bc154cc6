"""The SDK by itself. The Go tests run it against the host."""

import math
import unittest
from pathlib import Path

import numpy as np
import pyarrow as pa
from thalweg import Array, Context, Dataset, Expression, Model, Variable, setting
from thalweg.call import Message
from thalweg.data import decode, encode
from thalweg.model import Held


class DataTest(unittest.TestCase):
    def test_pyarrow_sees_a_tensor(self) -> None:
        values = np.arange(6.0).reshape(3, 2).T  # not contiguous
        stream = b"".join(encode({"u": Variable(["y", "x"], values, units="m")}))
        column = pa.ipc.open_stream(stream).read_next_batch().column("u")
        self.assertEqual(column.type.dim_names, ["y", "x"])
        np.testing.assert_array_equal(column.to_numpy_ndarray()[0], values)
        back = decode(np.frombuffer(stream, np.uint8).copy())["u"]
        self.assertEqual((back.dims, back.units, back.values.flags.writeable), (("y", "x"), "m", True))

    def test_masks_become_gaps_and_complex_numbers_are_refused(self) -> None:
        np.testing.assert_array_equal(Variable("x", np.ma.array([1, 2], mask=[0, 1])).values, [1, np.nan])
        with self.assertRaises(TypeError):
            Variable("x", [1j])

    def test_broadcasting_goes_by_name(self) -> None:
        values = Variable(["b", "a"], [[1, 2, 3], [4, 5, 6]]).broadcast({"a": 3, "c": 2, "b": 2})
        np.testing.assert_array_equal(values[:, 1, :], [[1, 4], [2, 5], [3, 6]])

    def test_expressions_evaluate(self) -> None:
        nodes = [{"op": "var", "name": "x"}, {"op": "const", "value": "2"}, {"op": "erf", "args": [0]}]
        tree = Expression.from_json([*nodes, {"op": "pow", "args": [2, 1]}])
        np.testing.assert_allclose(tree.evaluate({"x": [0.0, 1.0]}), [0, math.erf(1) ** 2])


class WeightedMean(Model):
    """The same value everywhere."""

    sizes: list[int] = setting("Sizes.", [1])
    file: Path | None = setting("A file.", None)

    def fit(self, x: Array, y: Array, weights: Array) -> None:
        self.parameters["mean"], self.state["note"] = np.average(y, 0, weights), b"\x00\xff\x00"

    def predict(self, x: Array) -> Array:
        return np.tile(self.parameters["mean"], (len(x), 1))


class ModelTest(unittest.TestCase):
    def test_the_schema_comes_from_the_annotations(self) -> None:
        schema = WeightedMean.schema()
        types = {attribute["name"]: attribute["type"] for attribute in schema["attributes"]}
        self.assertEqual((schema["type"], types["sizes"], types["file"]), ("weighted_mean", "list(integer)", "path"))

    def test_a_fit_skips_gaps_and_survives_saving(self) -> None:
        held, inputs = Held.declared(WeightedMean(), {}), Dataset(x=Variable("x", [0, 1, 2]))
        data = {
            "inputs": inputs,
            "targets": Dataset(y=Variable("x", [1, np.nan, 5])),
            "weights": Dataset(w=Variable("x", [3, 1, 1])),
        }
        ports = {"input_ports": [{"name": "x"}], "target_ports": [{"name": "y", "units": "m"}]}
        held.handle(Message("fit", ports, data), Context())
        saved = held.handle(Message("save"), Context())
        state = decode(np.frombuffer(b"".join(encode(saved.data["state"])), np.uint8))
        loaded = Held.loaded(WeightedMean, saved.header["config"], state)
        y = loaded.handle(Message("predict", data={"inputs": inputs}), Context()).data["outputs"]["y"]
        self.assertEqual((y.values.tolist(), y.units), ([2, 2, 2], "m"))
        self.assertEqual(loaded.model.state, {"note": b"\x00\xff\x00"})

    def test_a_transposed_prediction_is_refused(self) -> None:
        class Transposed(Model):
            def predict(self, x: Array) -> Array:
                return np.zeros((2, len(x)))

        held = Held.declared(Transposed(inputs=["x"], outputs=["a", "b"]), {})
        with self.assertRaisesRegex(ValueError, r"shape \(2, 3\) for a, b, not \(3, 2\)"):
            held.handle(Message("predict", data={"inputs": Dataset(x=Variable("x", [0, 1, 2]))}), Context())
