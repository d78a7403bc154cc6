"""Times JAX at its best on one step of a workload: python jax_steps.py pinn_small|pinn_large|mlp|hbv|stencil.

Every step runs inside one compiled loop, and compiling is not counted.
"""

import json
import math
import sys
import time
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

Layers = list[tuple[Any, Any]]
VISCOSITY = 0.01 / math.pi
rng = np.random.default_rng(0)


def best_ms(call: Callable[[], Any], steps: int) -> float:
    times = []
    for _ in range(8):  # the first compiles
        start = time.perf_counter()
        jax.block_until_ready(call())
        times.append(time.perf_counter() - start)
    return 1e3 * min(times) / steps


def adam(loss: Callable[[Layers, Any], Any], widths: list[int], inputs: Any, steps: int) -> float:
    layers = [
        (rng.normal(0, math.sqrt(2 / (i + o)), (i, o)).astype("f4"), np.zeros(o, "f4"))
        for i, o in zip(widths, widths[1:], strict=False)
    ]
    optimiser = optax.adam(1e-3)

    def run(layers: Layers, inputs: Any) -> Any:
        def step(carry: Any, _: None) -> Any:
            updates, state = optimiser.update(jax.grad(loss)(carry[0], inputs), carry[1])
            return (optax.apply_updates(carry[0], updates), state), None

        return jax.lax.scan(step, (layers, optimiser.init(layers)), length=steps)

    compiled, arguments = jax.jit(run), jax.device_put((layers, inputs))
    return best_ms(lambda: compiled(*arguments), steps)


def pinn(widths: list[int], count: int, steps: int, by_feature: bool) -> float:
    """Burgers with Taylor propagation derived by hand, which is about twice as fast as nested jvp."""
    interior = np.c_[rng.uniform(-1, 1, count), rng.uniform(0, 1, count)].astype("f4")
    x0 = rng.uniform(-1, 1, 160)
    edge = np.r_[np.c_[rng.choice([-1, 1], 80), rng.uniform(0, 1, 80)], np.c_[x0, 0 * x0]].astype("f4")
    initial = -np.sin(np.pi * x0).astype("f4")

    def times(h: Any, w: Any) -> Any:
        return w.T @ h if by_feature else h @ w

    def row(b: Any) -> Any:
        return b[:, None] if by_feature else b

    def residual(layers: Layers, points: Any) -> Any:
        w, b = layers[0]
        z, zx, zt, zxx = times(points.T if by_feature else points, w) + row(b), row(w[0]), row(w[1]), 0.0
        for w, b in layers[1:]:
            h = jnp.tanh(z)
            s = 1 - h * h
            zxx = times(s * (zxx - 2 * h * zx * zx), w)
            z, zx, zt = times(h, w) + row(b), times(s * zx, w), times(s * zt, w)
        return zt + z * zx - VISCOSITY * zxx

    def loss(layers: Layers, points: Any) -> Any:
        h = edge
        for w, b in layers[:-1]:
            h = jnp.tanh(h @ w + b)
        u = (h @ layers[-1][0] + layers[-1][1])[:, 0]
        return jnp.mean(residual(layers, points) ** 2) + jnp.mean(u[:80] ** 2) + jnp.mean((u[80:] - initial) ** 2)

    return adam(loss, widths, interior, steps)


def mlp() -> float:
    points = rng.uniform(-1, 1, (3, 10_000)).astype("f4")
    target = np.sin(points.sum(0))

    def loss(layers: Layers, h: Any) -> Any:
        for w, b in layers[:-1]:
            h = jnp.tanh(w.T @ h + b[:, None])
        return jnp.mean(((layers[-1][0].T @ h + layers[-1][1])[0] - target) ** 2)

    return adam(loss, [3, *[16] * 6, 1], points, 100)


def hbv() -> float:
    """Loss and gradient over 730 days, 100 basins and 16 sets. Recomputing each day is faster than saving it."""
    bounds = {
        "tt": (-2.5, 2.5), "cfmax": (0.5, 10), "cfr": (0, 0.1), "cwh": (0, 0.2), "fc": (50, 1000), "beta": (1, 6),
        "lp": (0.2, 1), "perc": (0, 10), "uzl": (0, 100), "k0": (0.05, 0.9), "k1": (0.01, 0.5), "k2": (0.001, 0.2),
    }  # fmt: skip
    size = (730, 100, 1)
    season = np.broadcast_to(np.sin(np.arange(730) / 58.1).reshape(-1, 1, 1), size)
    rain = np.where(rng.random(size) < 0.4, rng.exponential(8, size), 0)
    forcing = [series.astype("f4") for series in (rain, rng.normal(8 + 12 * season, 3), 2 + 1.5 * season)]
    observed = rng.random(size[:2], "f4")

    def loss(raw: Any, forcing: Any) -> Any:
        p = {name: lo + (hi - lo) * jax.nn.sigmoid(raw[i]) for i, (name, (lo, hi)) in enumerate(bounds.items())}

        def step(stores: Any, weather: Any) -> Any:
            snow, liquid, soil, upper, lower = stores
            warmth = weather[1] - p["tt"]
            snowfall = weather[0] * (warmth < 0)
            melt = jnp.minimum(snow + snowfall, jax.nn.relu(p["cfmax"] * warmth))
            refreezing = jnp.minimum(liquid + melt, jax.nn.relu(-p["cfr"] * p["cfmax"] * warmth))
            snow, liquid = snow + snowfall - melt + refreezing, liquid + melt - refreezing
            release = jax.nn.relu(liquid - p["cwh"] * snow)
            water = weather[0] - snowfall + release
            recharge = water * jnp.minimum((soil / p["fc"]) ** p["beta"], 1)
            wetted = soil + water - recharge
            excess = jax.nn.relu(wetted - p["fc"])
            soil = wetted - excess
            soil = jnp.maximum(soil - weather[2] * jnp.minimum(soil / (p["lp"] * p["fc"]), 1), 1e-5)
            filled = upper + recharge + excess
            percolation = jnp.minimum(filled, p["perc"])
            quick = p["k0"] * jax.nn.relu(filled - percolation - p["uzl"])
            upper, lower = filled - percolation - quick, lower + percolation
            inter, base = p["k1"] * upper, p["k2"] * lower
            return (snow, liquid - release, soil, upper - inter, lower - base), (quick + inter + base).mean(-1)

        _, flow = jax.lax.scan(jax.checkpoint(step, prevent_cse=False), (jnp.full((100, 16), 1e-3),) * 5, forcing)
        return jnp.mean((flow - observed) ** 2)

    run = jax.jit(jax.value_and_grad(loss))
    arguments = jax.device_put((rng.standard_normal((12, 100, 16), "f4"), forcing))
    return best_ms(lambda: run(*arguments), 1)


def stencil() -> float:
    jax.config.update("jax_enable_x64", True)

    def step(_: int, u: Any) -> Any:
        p = jnp.pad(u, 1, mode="wrap")
        return u + 0.1 * (p[2:, 1:-1] + p[:-2, 1:-1] + p[1:-1, 2:] + p[1:-1, :-2] - 3 * u - u**3)

    run = jax.jit(lambda u: jax.lax.fori_loop(0, 1000, step, u, unroll=2))
    start = jnp.asarray(rng.uniform(-1, 1, (512, 512)))
    return best_ms(lambda: run(start), 1000)


# Each size of PINN has the memory layout that is faster for it.
WORKLOADS: dict[str, Callable[[], float]] = {
    "pinn_small": lambda: pinn([2, 20, 20, 20, 1], 2540, 200, by_feature=True),
    "pinn_large": lambda: pinn([2, 64, 64, 64, 64, 1], 8192, 10, by_feature=False),
    "mlp": mlp,
    "hbv": hbv,
    "stencil": stencil,
}

if __name__ == "__main__":
    print(json.dumps({"best_ms": WORKLOADS[sys.argv[1]]()}))
