"""Opens the written sample with NumPy."""

import sys

import numpy as np
from expect import SAMPLE_DEPTH, SAMPLE_SITES, SAMPLE_TIMES

with np.load(sys.argv[1]) as file:
    np.testing.assert_array_equal(file["depth"], SAMPLE_DEPTH, strict=True)
    np.testing.assert_array_equal(file["time"], np.array(SAMPLE_TIMES, "M8[us]"))
    assert file["site"].tolist() == SAMPLE_SITES
    assert file["level"].shape == () and file["level"] == 850
