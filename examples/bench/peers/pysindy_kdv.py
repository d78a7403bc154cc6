"""Times PySINDy's weak form and ensemble on the field of discover.hcl, with a library of about the same size: FILE."""

import json
import sys
import time

import numpy as np
import pysindy as ps

field = np.load(sys.argv[1])
u, grid = field["u"].T[..., None], np.stack(np.meshgrid(field["x"], field["t"], indexing="ij"), axis=-1)


def discover() -> list[str]:
    """Its windows and its number of steps are chosen to suit this problem."""
    np.random.seed(0)
    polynomials = ps.PolynomialLibrary(degree=2, include_bias=False)
    library = ps.WeakPDELibrary(polynomials, derivative_order=4, spatiotemporal_grid=grid, K=200, H_xt=[0.15, 0.1], p=6)
    optimizer = ps.EnsembleOptimizer(ps.FROLS(max_iter=3, normalize_columns=True, alpha=0), bagging=True, n_models=50)
    model = ps.SINDy(feature_library=library, optimizer=optimizer).fit(u, t=field["t"], feature_names=["u"])
    return list(model.equations(precision=5))


times = []
for _ in range(3):
    start = time.perf_counter()
    equations = discover()
    times.append(1e3 * (time.perf_counter() - start))
print(json.dumps({"best_ms": min(times), "equations": equations}))
