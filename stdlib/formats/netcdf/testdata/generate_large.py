"""Writes a synthetic variable of 10 MB, which counts its own values, in both forms of NetCDF, and a sparse one."""

import netCDF4
import numpy as np

for path in ["classic.nc", "chunked.nc"]:
    with netCDF4.Dataset(path, "w", format="NETCDF4" if path == "chunked.nc" else "NETCDF3_CLASSIC") as file:
        for dim, length in {"time": None, "y": 50, "x": 50}.items():
            file.createDimension(dim, length)
        file.createVariable("count", "i4", ("time", "y", "x"))[:] = np.arange(2_500_000).reshape(-1, 50, 50)

with netCDF4.Dataset("sparse.nc", "w") as file:
    file.createDimension("cell", 10**9)
    file.createVariable("depth", "f4", ("cell",), chunksizes=(8,))[7] = 1.5
