"""Writes synthetic MATLAB files with SciPy."""

from typing import Any

import hdf5storage
import numpy as np
import scipy.io
import scipy.sparse
from expect import expect

random = np.random.default_rng(0)
arrays: dict[str, Any] = {
    code: random.uniform(0 if code[0] == "u" else -120, 120, (2, 3, 5)).astype(code)
    for code in ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8", "b1"]
}
arrays["tiny"] = np.array([[1, 2, 3]], "u1")
arrays["cells"] = np.array([["Rhône", "b"], ["", "d"]], object)
expected = dict(arrays)

z, rain, flow = random.normal(size=(3, 4, 3))
arrays |= {
    "z": z + 2j * z,
    "title": "Rhône",
    "rows": np.array(["ab ", "cde"]),
    "upper": {"rain": rain, "flow": flow, "nothing": [], "site": {"area": 12.5}},
    "lower": {"flow": 2 * flow},
    "sparse": scipy.sparse.eye(3).tocsc(),
    "mixed": np.array(["a", 1.0], object),
    "records": np.array([(1,), (2,)], [("n", object)]),
}
expected |= {
    "z_real": z,
    "z_imag": 2 * z,
    "title": [["Rhône"]],
    "rows": [["ab"], ["cde"]],
    "rain": rain,
    "upper_flow": flow,
    "lower_flow": 2 * flow,
    "area": [[12.5]],
}
for name in ["plain.mat", "compressed.mat"]:
    scipy.io.savemat(name, arrays, do_compression=name == "compressed.mat")
    expect(name, expected, skipped=["sparse", "mixed", "records"])

scipy.io.savemat("old.mat", {"rain": rain}, format="4")
expect("old.mat", {}, refusal="version 4")

hdf5storage.savemat(
    "hdf5.mat",
    {k: arrays[k] for k in ["f4", "i2", "z", "title", "upper", "lower", "mixed"]},
    store_python_metadata=False,
)
expect(
    "hdf5.mat",
    {k: v for k, v in expected.items() if k in ("f4", "i2", "title") or k not in arrays},
    skipped=["mixed"],
)
