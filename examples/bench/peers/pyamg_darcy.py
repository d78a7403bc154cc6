"""Time PyAMG on steady Darcy flow in the unit square, with a unit source and zero head on the edges.

Usage: pyamg_darcy.py FIELD.npz, where the array `value` is the log conductivity of each cell.
Prints {"best_ms": ...}: assembly, set-up and solve, with whichever smoother is quickest.
"""

import json
import sys
import time

import numpy as np
import pyamg
import scipy.sparse
from numpy.typing import NDArray

Array = NDArray[np.float64]
TOLERANCE = 1e-10
REPEATS = 2


def face_conductances(conductivity: Array) -> Array:
    """Harmonic means along the first axis, with half a cell to each edge."""
    resistance = np.pad(1 / conductivity, ((1, 1), (0, 0)))
    faces: Array = 2 * len(conductivity) ** 2 / (resistance[:-1] + resistance[1:])
    return faces


def assemble(conductivity: Array) -> scipy.sparse.csr_array:
    across, along = face_conductances(conductivity), face_conductances(conductivity.T).T
    diagonal = (across[:-1] + across[1:] + along[:, :-1] + along[:, 1:]).ravel()
    along[:, -1] = 0
    near, far = -along[:, 1:].ravel()[:-1], -across[1:-1].ravel()
    width = conductivity.shape[1]
    return scipy.sparse.diags_array([far, near, diagonal, near, far], offsets=[-width, -1, 0, 1, width], format="csr")


def solve(value: Array, sweeps: tuple[str, str], second_pass: bool) -> float:
    """Return the milliseconds that one solve takes, or infinity if it falls short."""
    start = time.perf_counter()
    matrix = assemble(np.exp(value))
    hierarchy = pyamg.ruge_stuben_solver(
        matrix,
        CF=("RS", {"second_pass": second_pass}),
        presmoother=("gauss_seidel", {"sweep": sweeps[0]}),
        postsmoother=("gauss_seidel", {"sweep": sweeps[1]}),
    )
    _, failed = hierarchy.solve(np.ones(value.size), tol=TOLERANCE, accel="cg", maxiter=100, return_info=True)
    return float("inf") if failed else 1000 * (time.perf_counter() - start)


def main() -> None:
    value = np.load(sys.argv[1])["value"].squeeze().astype(np.float64)
    choices = [(("forward", "backward"), True), (("symmetric", "symmetric"), True), (("symmetric", "symmetric"), False)]
    times = [solve(value, *choice) for choice in choices]
    quickest = choices[int(np.argmin(times))]
    times += [solve(value, *quickest) for _ in range(REPEATS)]
    if not np.isfinite(min(times)):
        sys.exit("PyAMG did not converge")
    print(json.dumps({"best_ms": min(times)}))


if __name__ == "__main__":
    main()
