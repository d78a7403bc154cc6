"""Times JAX at its best on one step of ../mixture_step.hcl or ../maml_step.hcl: python jax_tasks.py mixture|maml."""

import json
import sys
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax_steps import Layers, adam, rng


def network(layers: Layers, h: Any) -> Any:
    for w, b in layers[:-1]:
        h = jnp.tanh(w.T @ h + b[:, None])
    return layers[-1][0].T @ h + layers[-1][1][:, None]


def mixture() -> float:
    points = rng.uniform(-1, 1, (3, 10_000)).astype("f4")
    target = np.sin(points.sum(0)) + rng.normal(0, 0.2, 10_000).astype("f4")

    def loss(layers: Layers, h: Any) -> Any:
        logits, means, raw = jnp.split(network(layers, h), 3)
        deviations = 1e-3 + jax.nn.softplus(raw)
        terms = jax.nn.log_softmax(logits, 0) - jnp.log(deviations) - 0.5 * ((target - means) / deviations) ** 2
        return -jnp.mean(jax.nn.logsumexp(terms, 0))

    return adam(loss, [3, 32, 32, 9], points, 100)


def maml() -> float:
    """All eight tasks adapt at once. They are the same at every step, so drawing them is not counted."""
    x = rng.uniform(-1.7, 1.7, (8, 2, 1, 32))
    y = rng.uniform(0.05, 2.5, (8, 1, 1, 1)) * np.sin(2.9 * x + rng.uniform(0, np.pi, (8, 1, 1, 1)))

    def error(layers: Layers, x: Any, y: Any) -> Any:
        return jnp.mean((network(layers, x) - y) ** 2)

    def after_adapting(layers: Layers, x: Any, y: Any) -> Any:
        def step(_: int, own: Layers) -> Any:
            return jax.tree.map(lambda p, g: p - 0.03 * g, own, jax.grad(error)(own, x[0], y[0]))

        adapted = jax.lax.fori_loop(0, 10, step, jax.lax.stop_gradient(layers))
        return error(jax.tree.map(lambda p, a: a + (p - jax.lax.stop_gradient(p)), layers, adapted), x[1], y[1])

    def loss(layers: Layers, tasks: Any) -> Any:
        return jnp.mean(jax.vmap(after_adapting, (None, 0, 0))(layers, *tasks))

    return adam(loss, [1, 40, 40, 1], (x.astype("f4"), y.astype("f4")), 100)


if __name__ == "__main__":
    print(json.dumps({"best_ms": {"mixture": mixture, "maml": maml}[sys.argv[1]]()}))
