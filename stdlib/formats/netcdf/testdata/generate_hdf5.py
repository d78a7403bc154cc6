"""Writes synthetic HDF5 files with h5py, using every kind of group, layout, index and filter."""

from typing import Any

import h5py
import numpy as np
from expect import expect, variable

random = np.random.default_rng(0)


def with_layout(file: h5py.File, name: str, values: Any, configure: Any) -> None:
    properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    configure(properties)
    kind, space = h5py.h5t.py_create(values.dtype), h5py.h5s.create_simple(values.shape)
    h5py.Dataset(h5py.h5d.create(file.id, name.encode(), kind, space, properties))[...] = values


def implicit(properties: Any) -> None:
    properties.set_chunk((2, 3, 4))
    properties.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)


def types(file: h5py.File) -> dict[str, Any]:
    expected: dict[str, Any] = {}
    for code in [
        "i1",
        "i2",
        "i4",
        "i8",
        "u1",
        "u2",
        "u4",
        "u8",
        "f2",
        "f4",
        "f8",
        "b1",
    ]:
        for order, name in {"<": "little_", ">": "big_"}.items():
            values = random.uniform(0 if code[0] == "u" else -120, 120, (2, 3)).astype(order + code)
            file[name + code] = expected[name + code] = values
    file["scalar"] = expected["scalar"] = 2.5
    file["greatest"] = expected["greatest"] = np.array([65535], "u2")
    file["fixed"] = expected["fixed"] = np.array([b"ab", b"", b"cde"])
    file["free"] = expected["free"] = np.array([["Rhône", ""], ["b", "长江"]], h5py.string_dtype())
    file["z"] = z = random.normal(size=4) + 2j
    record = np.dtype(
        [
            ("id", "u1"),
            ("pair", "f4", 2),
            ("flow", ">f8"),
            ("name", h5py.string_dtype()),
        ]
    )
    file["record"] = record
    file.create_dataset(
        "gauge",
        data=np.array([(1, (0, 0), 2.5, "a"), (2, (0, 0), -1, "b")], record),
        dtype=file["record"],
    )
    file.create_dataset("ragged", (2,), h5py.vlen_dtype("f8"))
    file.create_dataset("scaled", data=np.arange(9), scaleoffset=0)
    file["soft"], file["outside"] = (
        h5py.SoftLink("/z"),
        h5py.ExternalLink("other.h5", "/"),
    )
    return expected | {
        "z_real": z.real,
        "z_imag": z.imag,
        "gauge_id": [1, 2],
        "gauge_flow": [2.5, -1],
        "gauge_name": ["a", "b"],
    }


def layouts(file: h5py.File) -> dict[str, Any]:
    values = random.integers(0, 4, (5, 7, 9)).astype("f4")
    with_layout(file, "compact", values, lambda p: p.set_layout(h5py.h5d.COMPACT))
    with_layout(file, "implicit", values, implicit)
    filters: list[dict[str, Any]] = [
        {},
        {"compression": "gzip", "shuffle": True, "fletcher32": True},
        {"compression": "lzf"},
    ]
    for i, options in enumerate(filters):
        file.create_dataset(f"single{i}", data=values, chunks=values.shape, **options)
        for j, maxima in enumerate([(5, 7, 9), (5, 20, 12), (None, 7, 9), (8, 11, None), (None, None, 9)]):
            file.create_dataset(
                f"chunks{i}{j}",
                data=values,
                chunks=(2, 3, 4),
                maxshape=maxima,
                **options,
            )
    file.create_dataset("unwritten", (3, 2), "f8", fillvalue=7)
    return {name: file[name][...] for name in file}


def large_indexes(file: h5py.File) -> dict[str, Any]:
    file.create_dataset("paged", (3500,), "u1", chunks=(1,), fillvalue=9)[1100:] = np.arange(2400) % 251
    file.create_dataset(
        "tree",
        data=random.integers(0, 99, (90, 90), "u1"),
        chunks=(1, 1),
        maxshape=(None, None),
    )
    growing = file.create_dataset("growing", (140_000,), "u1", chunks=(1,), maxshape=(None,), fillvalue=9)
    for start in [0, 9000, 133_000, 139_000]:
        growing[start : start + 700] = np.arange(700) % 251
    return {name: file[name][...] for name in file}


def groups(file: h5py.File) -> dict[str, Any]:
    expected: dict[str, Any] = {}
    for i in range(1200):
        name = f"member_{i}_" + "long" * 120
        file.require_group("many")[name] = expected[name] = i
    file["upper/flow"] = expected["upper_flow"] = [1, 2]
    file["lower/deep/flow"] = expected["lower_deep_flow"] = [3]
    file["lower/deep/loop"] = file["lower"]
    file["depth"], file["t"] = np.array([[1, -9, 3]], "i2"), [0.5, 1, 2]
    file["t"].make_scale()
    file["depth"].dims[1].attach_scale(file["t"])
    notes = {f"note{i}": f"text {i}" for i in range(40)} | {"history": "long " * 3000 + "end"}
    file["depth"].attrs.update(
        notes
        | {
            "units": "m",
            "_FillValue": np.int16(-9),
            "scale_factor": 0.5,
            "nothing": h5py.Empty("f4"),
        }
    )
    file["depth"].attrs["history"] = np.bytes_(notes["history"])
    expected["depth"] = variable([[0.5, np.nan, 1.5]], dims=["", "t"], units="m", attrs=notes)
    return expected | {"t": variable([0.5, 1, 2], dims=["t"])}


for version in ["earliest", "v110", "latest"]:
    for build in [types, layouts] + ([large_indexes, groups] if version != "v110" else []):
        path = f"{build.__name__}_{version}.h5"
        user_block = 1024 if build is layouts else 0
        with h5py.File(
            path,
            "w",
            libver=(version, "latest"),
            userblock_size=user_block,
            track_order=version == "latest",
        ) as file:
            expect(
                path,
                build(file),
                skipped=["ragged", "scaled", "soft", "outside"] if build is types else [],
            )
