"""Opens with GDAL the written sample, the same with its system as text, and a raster and its copy."""

import sys

import numpy as np
import rasterio
from expect import SAMPLE_DEPTH

with rasterio.open(sys.argv[1]) as raster:
    np.testing.assert_array_equal(raster.read(), SAMPLE_DEPTH.transpose(0, 2, 1)[:, ::-1])
    assert np.ma.count_masked(raster.read(masked=True)) == 1
    assert raster.crs.to_epsg() == 32633
    assert tuple(raster.bounds) == (500000, 4000000, 500030, 4000040)
    assert raster.descriptions[0] == "depth at time = 1969-12-31"
    assert raster.units == ("m", "m")

with rasterio.open(sys.argv[2]) as raster:
    assert raster.crs.to_proj4() == rasterio.CRS.from_epsg(4326).to_proj4(), raster.crs

with rasterio.open(sys.argv[3]) as original, rasterio.open(sys.argv[4]) as copy:
    np.testing.assert_array_equal(original.read(), copy.read())
    np.testing.assert_allclose(original.bounds, copy.bounds, rtol=1e-12)
    assert original.crs == copy.crs
