"""Writes a synthetic table of 1 GB, or times pandas on it: python pandas_csv.py write|read FILE."""

import json
import sys
import time

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

ROWS = 11_000_000


def write(path: str) -> None:
    rng = np.random.default_rng(0)
    columns: dict[str, object] = {"time": np.datetime64("1990-01-01T00:00:00") + 60 * np.arange(ROWS)}
    columns |= {f"sensor{i}": rng.normal(100, 30, ROWS).round(5) for i in range(8)}
    pyarrow.csv.write_csv(pa.table(columns), path)


if __name__ == "__main__":
    start = time.perf_counter()
    {"write": write, "read": pd.read_csv}[sys.argv[1]](sys.argv[2])
    print(json.dumps({"best_ms": 1e3 * (time.perf_counter() - start)}))
