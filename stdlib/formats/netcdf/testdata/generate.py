"""Writes synthetic files with netCDF4, and expects what it reads back from them and from the files named."""

import sys
from datetime import datetime
from typing import Any

import netCDF4
import numpy as np
from expect import expect, variable

random = np.random.default_rng(0)


def read_back(path: str) -> None:
    expected = {}
    with netCDF4.Dataset(path) as file:
        file.set_auto_chartostring(False)
        parents = {getattr(v, "bounds", ""): v for v in file.variables.values()}
        mappings = {getattr(v, "grid_mapping", "") for v in file.variables.values()}
        for name, v in file.variables.items():
            values, dims, parent = v[...], v.dimensions, parents.get(name, v)
            units = getattr(parent, "units", "").strip()
            if name in mappings:
                continue
            if v.dtype == "S1":
                characters = np.atleast_1d(np.ma.filled(values, b""))
                values, dims, units = (
                    np.char.rstrip(netCDF4.chartostring(characters, "utf-8")),
                    dims[:-1],
                    "",
                )
            elif " since " in units:
                dates = netCDF4.num2date(values, units, getattr(parent, "calendar", "standard"))
                values = np.vectorize(lambda d: datetime.fromisoformat(d.isoformat()), "O")(dates).astype("M8[us]")
            expected[name] = variable(values, dims=dims, units=units)
    # netCDF4 unpacks in the precision of the scale, which is often single.
    expect(path, expected, tolerance=2e-7)


def add(
    file: Any,
    name: str,
    code: Any,
    dims: tuple[str, ...],
    values: Any,
    fill: Any = None,
    **attrs: Any,
) -> None:
    packing = {"zlib": True, "fletcher32": True} if dims and code is not str and file.disk_format == "HDF5" else {}
    v = file.createVariable(name, code, dims, fill_value=fill, **packing)
    v.set_auto_maskandscale(False)
    v.setncatts(attrs)
    if values is not None:
        v[...] = values


def write(form: str) -> None:
    with netCDF4.Dataset(form + ".nc", "w", format=form) as file:
        for dim, length in {
            "time": None,
            "y": 3,
            "x": 5,
            "side": 2,
            "letters": 7,
        }.items():
            file.createDimension(dim, length)
        grid, steps = ("time", "y", "x"), np.arange(4)
        add(
            file,
            "time",
            "f8",
            ("time",),
            steps * 20.25,
            units="days since 2000-2-1 6:00",
            calendar="noleap",
            bounds="edges",
        )
        add(file, "edges", "i4", ("time", "side"), steps[:, None] + [27, 28])
        add(file, "x", "f4", ("x",), np.arange(5) / 10, units="km")
        add(
            file,
            "issued",
            "i4",
            ("y",),
            [17_500_000, 17_500_001, 17_600_000],
            units="hours since 1-1-1 00:00:0.0",
        )
        add(
            file,
            "local",
            "f8",
            (),
            90,
            units="minutes since 1992-10-08 15:15:42.5 -06:00",
        )
        codes = ["i1", "i2", "i4", "f4", "f8"]
        if form in ("NETCDF3_64BIT_DATA", "NETCDF4"):
            codes += ["u1", "u2", "u4", "i8", "u8"]
        for code in codes:
            add(file, code, code, grid, random.uniform(0, 100, (4, 3, 5)).astype(code))
            if code[1] != "1":
                add(file, "unwritten_" + code, code, ("x",), None)
        counts = random.integers(-5, 6, (4, 3, 5))
        add(
            file,
            "packed",
            "i2",
            grid,
            counts,
            -5,
            scale_factor=0.25,
            add_offset=280.0,
            valid_max=np.int16(4),
        )
        add(
            file,
            "missing",
            "f4",
            grid,
            np.where(counts == 0, 1e20, counts),
            missing_value=np.float32([1e20, 2]),
        )
        add(file, "ranged", "f8", grid, counts, valid_range=[-2.0, 3.0])
        add(file, "unsigned", "i1", grid, counts, -1, _Unsigned="true")
        add(
            file,
            "names",
            "S1",
            ("y", "letters"),
            np.array(["Rhône".encode(), b"", b"1234567"], "S7").view("S1").reshape(3, 7),
        )
        add(
            file,
            "scalar",
            "f8",
            (),
            2.5,
            **{f"note{i}": "text " * i for i in range(30)},
        )
        if form == "NETCDF4":
            add(file, "strings", str, ("y",), np.array(["长江", "", "b"], object))
            file.createDimension("member", None)
            add(file, "longer", "f4", ("member", "time"), random.normal(size=(3, 4)))
            add(file, "shorter", "f4", ("member",), [1])
            add(file, "side", "f4", ("side", "x"), random.normal(size=(2, 5)))
            add(file, "letters", "f4", ("x",), random.normal(size=5))
    read_back(form + ".nc")


for path in sys.argv[1:]:
    read_back(path)
if not sys.argv[1:]:
    for form in [
        "NETCDF3_CLASSIC",
        "NETCDF3_64BIT_OFFSET",
        "NETCDF3_64BIT_DATA",
        "NETCDF4_CLASSIC",
        "NETCDF4",
    ]:
        write(form)
    with netCDF4.Dataset("lone_record.nc", "w", format="NETCDF3_CLASSIC") as lone:
        lone.createDimension("time")
        add(lone, "flag", "i2", ("time",), np.arange(7))
    read_back("lone_record.nc")
