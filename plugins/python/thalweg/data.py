"""Datasets, and their form in Arrow."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]
Json = dict[str, Any]
Layout = dict[str, int]

UNKNOWN_LENGTH = -1
_HEADER_KEY = b"thalweg:variable"


@dataclass(frozen=True)
class Ref:
    """Another block's result, or one variable of it."""

    key: str
    variable: str = ""
    address: str = ""


class Variable:
    """An array of numbers or text over named dimensions. NaN is a gap.

    A description gives `shape` in place of `values`. A variable named after its one dimension is that
    dimension's coordinate; `coordinate` marks any other that locates points.
    """

    def __init__(
        self,
        dims: Sequence[str],
        values: ArrayLike | None = None,
        *,
        shape: Sequence[int] | None = None,
        units: str = "",
        coordinate: bool = False,
        text: bool = False,
        attrs: Mapping[str, str] | None = None,
    ) -> None:
        self.dims = (dims,) if isinstance(dims, str) else tuple(dims)
        self.units, self.coordinate, self.text, self.attrs = units, coordinate, text, dict(attrs or {})
        self._values: NDArray[Any] | None = None
        if values is not None:
            array = np.asanyarray(values)
            self.text = text or array.dtype.kind in "UT"
            self._values = array if self.text else as_numbers(array)
            shape = array.shape
        if shape is None or len(shape) != len(self.dims):
            raise ValueError(f"a variable over {self.dims} cannot have the shape {shape}")
        self.shape = tuple(map(int, shape))

    @property
    def values(self) -> NDArray[Any]:
        """The array, which a description does not have."""
        if self._values is None:
            raise ValueError("this variable is only a description: its values are not known until the stage runs")
        return self._values

    def broadcast(self, layout: Layout) -> NDArray[Any]:
        """The values over dimensions that include their own, repeated along the others."""
        ordered = self.values.transpose([self.dims.index(dim) for dim in layout if dim in self.dims])
        spread = ordered.reshape([length if dim in self.dims else 1 for dim, length in layout.items()])
        return spread if len(layout) == len(self.dims) else np.broadcast_to(spread, tuple(layout.values()))

    def header(self, name: str) -> Json:
        """All but the values, as the protocol writes it."""
        marks = {"units": self.units, "text": self.text, "coordinate": self.coordinate, "attrs": self.attrs}
        return {"name": name, "dims": self.dims, "shape": self.shape} | {k: v for k, v in marks.items() if v}

    @classmethod
    def from_header(cls, header: Json, values: NDArray[Any] | None = None) -> Self:
        """The inverse of header, with flat values if there are any."""
        marks = {key: header[key] for key in ("units", "text", "coordinate", "attrs") if key in header}
        shape = header.get("shape") or ()
        return cls(header.get("dims") or (), None if values is None else values.reshape(shape), shape=shape, **marks)


def as_numbers(values: ArrayLike) -> Array:
    """Values as float64, with NaN where they are masked."""
    array = np.asanyarray(values)
    if array.dtype.kind in "cmM":  # a cast would drop the imaginary part, or the unit of time
        raise TypeError(f"values must be real numbers, not {array.dtype}")
    return np.asarray(np.ma.filled(array.astype(np.float64, copy=False), np.nan))


def layout_of(variables: Iterable[Variable]) -> Layout:
    """The length of each dimension, in order of first use."""
    return {dim: length for v in variables for dim, length in zip(v.dims, v.shape, strict=True)}


class Dataset(dict[str, Variable]):
    """Variables by name, coordinates included."""

    def header(self) -> Json:
        """The dataset as a description."""
        return {"variables": [v.header(name) for name, v in self.items()]}

    @classmethod
    def from_header(cls, header: Json) -> Self:
        """A dataset without values."""
        return cls({entry["name"]: Variable.from_header(entry) for entry in header.get("variables") or ()})


class _Pieces(list[memoryview]):
    """Gathers what Arrow writes, without copying the arrays."""

    closed = False

    def write(self, data: Any) -> None:
        self.append(memoryview(data))


def encode(dataset: Mapping[str, Variable]) -> list[memoryview]:
    """The pieces of an Arrow IPC stream."""
    fields, columns = [], []
    for name, v in dataset.items():
        flat = v.values.ravel()
        metadata = {_HEADER_KEY: json.dumps(v.header(name))}
        if v.text or flat.size == 0:
            column = pa.array([flat.tolist()], pa.list_(pa.string() if v.text else pa.float64()))
        else:
            numbers = pa.Array.from_buffers(pa.float64(), flat.size, [None, pa.py_buffer(flat)])
            column = pa.FixedSizeListArray.from_arrays(numbers, flat.size)
            metadata[b"ARROW:extension:name"] = "arrow.fixed_shape_tensor"
            metadata[b"ARROW:extension:metadata"] = json.dumps({"shape": v.shape, "dim_names": v.dims})
        fields.append(pa.field(name, column.type, metadata=metadata))
        columns.append(column)
    pieces, schema = _Pieces(), pa.schema(fields)
    with pa.ipc.new_stream(pa.PythonFile(pieces, mode="w"), schema) as writer:
        writer.write_batch(pa.RecordBatch.from_arrays(columns, schema=schema))
    return pieces


def decode(stream: NDArray[np.uint8]) -> Dataset:
    """Reads an Arrow IPC stream. The numbers stay where they lie, and can be written to."""
    whole = pa.py_buffer(stream)
    batch = pa.ipc.open_stream(whole).read_next_batch()
    dataset = Dataset()
    for field, column in zip(batch.schema, batch.columns, strict=True):
        header, items = json.loads(field.metadata[_HEADER_KEY]), getattr(column, "storage", column).values
        if header.get("text"):
            values: NDArray[Any] = np.array(items.to_pylist(), dtype=object)
        elif len(items) == 0:
            values = np.empty(0)
        else:
            start = items.buffers()[1].address - whole.address
            values = stream[start : start + 8 * len(items)].view(np.float64)
        dataset[field.name] = Variable.from_header(header, values)
    return dataset
