"""Writes synthetic rasters with GDAL in many layouts, and expects what it reads back."""

import itertools
from typing import Any

import numpy as np
import rasterio
from expect import expect, variable
from rasterio.transform import Affine

random = np.random.default_rng(0)
NORTH_UP = Affine(10, 0, 500000, 0, -20, 4000000)


def create(name: str, values: Any, **options: Any) -> Any:
    count, height, width = values.shape
    options = {"transform": NORTH_UP, "crs": "EPSG:32633"} | options
    file = rasterio.open(name + ".tif", "w", "GTiff", width, height, count, dtype=values.dtype, **options)
    file.write(values)
    return file


def read_back(file: Any) -> None:
    file.close()
    with rasterio.open(file.name) as raster:
        x = np.array([raster.xy(0, i)[0] for i in range(raster.width)])
        y = np.array([raster.xy(i, 0)[1] for i in range(raster.height)])
        units = ("degrees_east", "degrees_north") if raster.crs.is_geographic else ("m", "m")
        expected = {
            "x": variable(np.sort(x), units=units[0]),
            "y": variable(np.sort(y), units=units[1]),
        }
        for i, band in enumerate(raster.read(masked=True)):
            values = band.astype(float)[np.argsort(y)][:, np.argsort(x)] * raster.scales[i] + raster.offsets[i]
            name = raster.descriptions[i] or (f"band_{i + 1}" if raster.count > 1 else "value")
            attrs = {"crs": raster.crs.to_string()}
            expected[name] = variable(values, dims=["y", "x"], units=raster.units[i] or "", attrs=attrs)
    expect(file.name, expected, tolerance=1e-15)


codes = itertools.cycle(["u1", "i2", "f4", "u2", "f8", "i4", "i1", "u4", "i8"])
for i, (compress, predictor, tiled, order) in enumerate(
    itertools.product(
        ["none", "deflate", "lzw", "packbits", "zstd"],
        [1, 2, 3],
        [False, True],
        ["little", "big"],
    )
):
    if predictor > 1 and compress in ("none", "packbits"):
        continue
    code = ["f4", "f8", "f4"][i % 3] if predictor == 3 else next(codes)
    values = random.uniform(0 if code[0] == "u" else -120, 120, (1 + i % 3, 21, 37)).astype(code)
    values[:, 3:6, 10:30] = 7
    layout = {"tiled": True, "blockxsize": 16, "blockysize": 16} if tiled else {"blockysize": 8}
    layout |= {
        "interleave": random.choice(["pixel", "band"]),
        "bigtiff": random.choice(["yes", "no"]),
    }
    name = f"{compress}_{predictor}_{code}_{order}_{i}"
    read_back(
        create(
            name,
            values,
            compress=compress,
            predictor=predictor,
            endianness=order,
            nodata=7,
            **layout,
        )
    )

small = random.uniform(1, 4, (2, 20, 35)).astype("f4")
read_back(
    create(
        "long_lzw",
        random.integers(0, 9, (1, 150, 200), "i2"),
        compress="lzw",
        blockysize=150,
    )
)
read_back(create("degrees", small, crs="EPSG:4326", transform=Affine(0.1, 0, -5, 0, -0.1, 50)))
read_back(create("mirrored", small, transform=Affine(-10, 0, 0, 0, 10, 0)))
read_back(create("two_bits", small.astype("u1"), nbits=2))
read_back(create("half", small, nbits=16))
lowest = float(np.finfo("f4").min)
read_back(create("lowest", np.where(small > 2, small, lowest), nodata=lowest))
small[:, :16, :16] = -1
read_back(
    create(
        "sparse",
        small,
        nodata=-1,
        sparse_ok=True,
        tiled=True,
        blockxsize=16,
        blockysize=16,
    )
)

file = create("described", small)
file.descriptions, file.units, file.scales, file.offsets = (
    ("depth", "a<b&c"),
    ("m", "m/s"),
    (0.5, 1),
    (100, 0),
)
file.update_tags(AREA_OR_POINT="Point")
read_back(file)

with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True):
    file = create("masked", small)
    file.write_mask(small[0] > 2)
    file.build_overviews([2])
    read_back(file)

create("rotated", small, transform=Affine(10, 1, 0, 1, -10, 0)).close()
expect("rotated.tif", {}, refusal="rotated")
create("jpeg", small[:1].astype("u1"), compress="jpeg").close()
expect("jpeg.tif", {}, refusal="JPEG")
