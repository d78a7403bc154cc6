"""Opens the written sample with netCDF4, SciPy and GDAL."""

import sys

import netCDF4
import numpy as np
import rasterio
import scipy.io
from expect import SAMPLE_DEPTH, SAMPLE_SITES, SAMPLE_TIMES

with netCDF4.Dataset(sys.argv[1]) as file:
    depth, time = file["depth"], file["time"]
    np.testing.assert_array_equal(depth[:].filled(np.nan), SAMPLE_DEPTH)
    assert np.ma.count_masked(depth[:]) == 1
    assert depth.dimensions == ("time", "x", "y")
    assert (depth.units, depth.long_name, depth.coordinates) == (
        "m",
        "water depth",
        "level",
    )
    assert [d.isoformat() for d in netCDF4.num2date(time[:], time.units, time.calendar)] == SAMPLE_TIMES
    assert file["site"][:].tolist() == SAMPLE_SITES

with scipy.io.netcdf_file(sys.argv[1], mmap=False) as classic:
    np.testing.assert_array_equal(classic.variables["depth"][:], SAMPLE_DEPTH)

with rasterio.open(f"netcdf:{sys.argv[1]}:bed") as raster:
    assert raster.crs.to_epsg() == 32633, raster.crs
    assert tuple(raster.bounds) == (500000, 4000000, 500030, 4000040), raster.bounds
    assert raster.read(1).tolist() == [[4, 5, 6], [1, 2, 3]]
