"""Writes synthetic arrays of every type, byte order and layout with NumPy."""

from typing import Any

import numpy as np
from expect import expect, variable

random = np.random.default_rng(0)
arrays: dict[str, Any] = {}
for code in ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "b1"]:
    values = random.uniform(0 if code[0] == "u" else -120, 120, (2, 3, 5))
    arrays[f"little_{code}"] = values.astype("<" + code)
    arrays[f"big_{code}"] = np.asfortranarray(values.astype(">" + code))
arrays["halves"] = np.array([6e-8, -1e-5, 65504, np.nan], "f2")
arrays["scalar"] = np.float32(2.5)
arrays["empty"] = np.zeros((0, 3))
arrays["unicode"] = np.asfortranarray([["Rhône", "b"], ["", "长江"]], ">U6")
arrays["bytes"] = np.array([b"ab", b"c"])
for unit in ["Y", "M", "W", "D", "h", "m", "s", "ms", "us", "ns"]:
    arrays[f"date_{unit}"] = np.array(["1950-03-04T05:06:07.25", "NaT"], "M8[ms]").astype(f"M8[{unit}]")
expected = dict(arrays)

arrays["lag"] = np.array([90, -30], "m8[m]")
expected["lag"] = variable([5400, -1800], units="s")
arrays["z"] = np.asfortranarray(random.normal(size=(3, 4)) + 1j * random.normal(size=(3, 4)), "c8")
expected |= {"z_real": arrays["z"].real, "z_imag": arrays["z"].imag}
fields = np.dtype([("id", "u1"), ("flow", ">f8"), ("name", "U2")], align=True)
arrays["gauge"] = np.array([(1, 2.5, "ab"), (2, -1, "c")], fields)
expected |= {f"gauge_{name}": arrays["gauge"][name] for name in ["id", "flow", "name"]}
arrays["pickled"] = np.array([{}], object)

np.savez("stored.npz", **arrays)
expect("stored.npz", expected, skipped=["pickled"])
np.savez_compressed("compressed.npz", **arrays)
expect("compressed.npz", expected, skipped=["pickled"])

for version in [1, 2, 3]:
    values = random.normal(size=(3, 7000 if version == 1 else 4))
    with open(f"version{version}.npy", "wb") as file:
        np.lib.format.write_array(file, values, (version, 0))
    expect(file.name, {"value": values})
