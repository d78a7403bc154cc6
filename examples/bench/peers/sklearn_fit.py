"""Times one of scikit-learn's fits on the data of regress.go: KIND FILE COLUMNS THALWEG_ERROR."""

import json
import sys
import timeit
from typing import TYPE_CHECKING

import numpy as np
from sklearn import ensemble, gaussian_process, svm
from sklearn.gaussian_process import kernels
from sklearn.utils.extmath import randomized_svd

if TYPE_CHECKING:
    from numpy.typing import NDArray

HELD_OUT = 2000
# Errors within this factor count as equal.
SLACK = 1.02


def regress(kind: str, data: "NDArray[np.float64]") -> tuple[float, float]:
    centre, scale = data[:-HELD_OUT].mean(0), data[:-HELD_OUT].std(0)
    fitted, held = np.split((data - centre) / scale, [-HELD_OUT])
    x, y = np.ascontiguousarray(fitted[:, :-1]), fitted[:, -1].copy()
    model = {
        "gp": gaussian_process.GaussianProcessRegressor(
            kernels.ConstantKernel() * kernels.RBF() + kernels.WhiteKernel()
        ),
        "forest": ensemble.RandomForestRegressor(200, min_samples_leaf=5, n_jobs=-1, random_state=0),
        "svr": svm.LinearSVR(epsilon=0.1, max_iter=100_000, random_state=0),
    }[kind]
    seconds = min(timeit.repeat(lambda: model.fit(x, y), number=1, repeat=3 if kind == "svr" else 1))
    return seconds, float(scale[-1] * np.sqrt(np.mean((model.predict(held[:, :-1]) - held[:, -1]) ** 2)))


def decompose(data: "NDArray[np.float64]") -> tuple[float, float]:
    def values() -> "NDArray[np.float64]":
        # As many rounds as Thalweg takes, which halves the time of the default.
        return np.asarray(randomized_svd(data, 50, n_iter=3, random_state=0)[1])

    return min(timeit.repeat(values, number=1, repeat=3)), float(np.sqrt(np.sum(data**2) - np.sum(values() ** 2)))


if __name__ == "__main__":
    kind, path, columns, ours = sys.argv[1:]
    table = np.fromfile(path, "<f8").reshape(-1, int(columns))
    seconds, error = decompose(table) if kind == "svd" else regress(kind, table)
    if float(ours) > SLACK * error:
        sys.exit(f"the errors are not equal: Thalweg's is {ours}, and scikit-learn's {error}")
    print(json.dumps({"best_ms": 1e3 * seconds, "error": error, "thalweg_error": float(ours)}))
