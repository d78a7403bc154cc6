"""Times DeepXDE on Burgers' equation with the settings of its own example: python deepxde_burgers.py SEED.

Those are three layers of 20, 2,540 + 80 + 160 points, 15,000 steps of Adam and then L-BFGS.
Prints the time of training, and the relative L2 error against the Cole-Hopf solution.
"""

import json
import os
import sys
import time
from typing import Any

import numpy as np

VISCOSITY = 0.01 / np.pi


def exact(x: Any, t: Any) -> Any:
    z = np.linspace(-10, 10, 101)
    origins = x - z * np.sqrt(4 * VISCOSITY * t)
    weights = np.exp(-z * z - np.cos(np.pi * origins) / (2 * np.pi * VISCOSITY))
    return -(weights * np.sin(np.pi * origins)).sum(axis=1) / weights.sum(axis=1)


def main() -> None:
    os.environ["DDE_BACKEND"] = "pytorch"  # its JAX back end has no L-BFGS
    import deepxde as dde

    def residual(point: Any, u: Any) -> Any:
        slope, rate = (dde.grad.jacobian(u, point, j=axis) for axis in (0, 1))
        return rate + u * slope - VISCOSITY * dde.grad.hessian(u, point, i=0, j=0)

    dde.config.set_random_seed(int(sys.argv[1]))
    region = dde.geometry.GeometryXTime(dde.geometry.Interval(-1, 1), dde.geometry.TimeDomain(0, 0.99))
    conditions = [
        dde.icbc.DirichletBC(region, lambda _: 0, lambda _, on: on),
        dde.icbc.IC(region, lambda point: -np.sin(np.pi * point[:, :1]), lambda _, on: on),
    ]
    problem = dde.data.TimePDE(region, residual, conditions, num_domain=2540, num_boundary=80, num_initial=160)
    model = dde.Model(problem, dde.nn.FNN([2, 20, 20, 20, 1], "tanh", "Glorot normal"))
    start = time.perf_counter()
    model.compile("adam", lr=1e-3)
    model.train(iterations=15000)
    model.compile("L-BFGS")
    model.train()
    elapsed = time.perf_counter() - start

    points = np.stack(np.meshgrid(np.linspace(-1, 1, 256), np.linspace(0, 0.99, 100)), axis=-1).reshape(-1, 2)
    truth = exact(points[:, :1], points[:, 1:])
    error = np.linalg.norm(model.predict(points)[:, 0] - truth) / np.linalg.norm(truth)
    print(json.dumps({"best_ms": 1e3 * elapsed, "error": float(error)}))


if __name__ == "__main__":
    main()
