"""Records what a reader should find in a file, for formattest.Compare."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

DATE_UNITS = "seconds since 1970-01-01"

# The contents of formattest.Sample.
SAMPLE_DEPTH = np.reshape([0.1, 1, 2, np.nan, 4, 5, 6, 7, 8, 9, 10, -11], (2, 3, 2))
SAMPLE_SITES = ["Rhône", "", "007"]
SAMPLE_TIMES = ["1969-12-31T00:00:00", "2001-09-09T01:46:40.500000"]


def variable(values: Any, **header: Any) -> dict[str, Any]:
    """Describes an array; the keywords are fields of plugins.Variable."""
    array = np.ma.asarray(values)
    header["shape"] = array.shape
    if array.dtype.kind in "SUO":
        strings = [s.decode() if isinstance(s, bytes) else s for s in array.data.ravel()]
        return header | {"text": True, "strings": strings}
    if array.dtype.kind == "M":
        header["units"] = DATE_UNITS
        since = array.data.astype("M8[us]") - np.datetime64(0, "us")
        array = np.ma.asarray(since / np.timedelta64(1, "s"))
    numbers = np.ma.filled(array.astype(float), np.nan).ravel().tolist()
    return header | {"numbers": [None if np.isnan(n) else n for n in numbers]}


def expect(
    path: str | Path,
    variables: Mapping[str, Any],
    skipped: Sequence[str] = (),
    tolerance: float = 0,
    refusal: str = "",
) -> None:
    """Records a file's variables, each an array or the result of variable()."""
    described = [(v if isinstance(v, dict) else variable(v)) | {"name": name} for name, v in variables.items()]
    record = {
        "file": str(Path(path).resolve()),
        "variables": described,
        "skipped": skipped,
        "tolerance": tolerance,
        "refusal": refusal,
    }
    Path(Path(path).name + ".expected").write_text(json.dumps(record))
