"""Writes synthetic noisy snapshots, and the eigenvalues that PyDMD finds in them by each method, to cases.json."""

import json
import warnings
from pathlib import Path

import numpy as np
from pydmd import DMD, EDMD, DMDc, HankelDMD, PiDMD

warnings.simplefilter("ignore")
rng = np.random.default_rng(0)
cases = {}


def case(name: str, snapshots: np.ndarray, values: np.ndarray, control: np.ndarray | None = None) -> None:
    cases[name] = {
        "Snapshots": snapshots.T.tolist(),
        "Control": None if control is None else control.tolist(),
        "Eigenvalues": [[value.real, value.imag] for value in np.asarray(values, complex)],
    }


x, t = np.linspace(0, 2 * np.pi, 120, endpoint=False)[:, None], 0.1 * np.arange(60)
waves = np.exp(-0.1 * t) * np.sin(x - 2 * t) + np.cos(3 * x + 5 * t) / 2 + 0.02 * rng.normal(size=(120, 60))
case("default", waves, DMD(svd_rank=0, exact=True).fit(waves).eigs)
case("rank", waves, DMD(svd_rank=9, exact=True).fit(waves).eigs)
case("delays", waves[:2], HankelDMD(svd_rank=4, d=10, exact=True).fit(waves[:2]).eigs)
for name, manifold in {"orthogonal": "unitary", "symmetric": "symmetric", "skew_symmetric": "skewsymmetric"}.items():
    case(name, waves, PiDMD(manifold, svd_rank=4).fit(waves).eigs)
few = waves[::15]
case("circulant", few, PiDMD("circulant", compute_A=True).fit(few).eigs)
case("tridiagonal", few, np.linalg.eigvals(PiDMD("diagonal", manifold_opt=2, compute_A=True).fit(few).A))

control, states = rng.normal(size=80), np.ones((3, 80))
for k in range(79):
    states[:, k + 1] = [[0.9, 0.2, 0], [-0.2, 0.9, 0.1], [0, 0, 0.5]] @ states[:, k] + control[k] * np.arange(3)
states += 0.01 * rng.normal(size=states.shape)
case("control", states, DMDc(svd_rank=-1).fit(states, control[None, :-1]).eigs, control)

henon = np.full((2, 200), 0.1)
for k in range(199):
    henon[:, k + 1] = 1 - 1.4 * henon[0, k] ** 2 + henon[1, k], 0.3 * henon[0, k]
kernel = {"gamma": 1, "coef0": 1, "degree": 2}
case("extended", henon, EDMD(svd_rank=6, kernel_metric="poly", kernel_params=kernel).fit(henon).eigs)
Path("cases.json").write_text(json.dumps(cases))
