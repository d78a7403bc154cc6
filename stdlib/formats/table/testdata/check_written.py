"""Checks that pandas and pyarrow read what the tests wrote into the current folder."""

import numpy as np
import pandas as pd
import pyarrow.csv
import pyarrow.parquet

for frame in [
    pd.read_csv("sample.csv", parse_dates=["time"], float_precision="round_trip"),
    pyarrow.csv.read_csv("sample.csv").to_pandas(),
    pd.read_parquet("sample.parquet"),
    pyarrow.parquet.read_table("sample.parquet").to_pandas(),
]:
    assert list(frame.columns) == ["basin", "time", "q", "name"], frame.columns
    assert list(frame.basin) == ["a"] * 3 + ['b, "c"'] * 3
    times = pd.to_datetime(frame.time, utc=True)
    assert list(times[:3]) == list(pd.to_datetime([-86400, 0, 1577858400], unit="s", utc=True)), times
    np.testing.assert_array_equal(frame.q, [0.1 + 0.2, np.nan, -1e-300, 1e22, np.inf, 123456.789])
    assert frame.name[0].removeprefix("'") == "=1+1" and frame.name[5] == "Rivière"
