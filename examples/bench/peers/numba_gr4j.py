"""Times GR4J compiled by Numba, in float64 on one core, and reports a million model-days."""

import json
import math
import timeit
from typing import TYPE_CHECKING

import numba
import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

DAYS = 3650
RUNS = 200


def simulate(
    rain: "NDArray[np.float64]",
    pet: "NDArray[np.float64]",
    parameters: tuple[float, float, float, float],
    flow: "NDArray[np.float64]",
) -> None:
    x1, x2, x3, x4 = parameters
    short, long = math.ceil(x4), math.ceil(2 * x4)
    ends = np.arange(long + 1) / x4
    rising = np.minimum(ends, 1.0) ** 2.5
    falling = np.minimum(np.maximum(2 - ends, 0.0), 1.0) ** 2.5
    to_store, to_outlet = 0.9 * np.diff(rising), 0.05 * np.diff(rising - falling)
    stored, direct = np.zeros(short + 1), np.zeros(long + 1)
    production, routing = 0.3 * x1, 0.5 * x3
    for day in range(len(rain)):
        surplus, full = rain[day] - pet[day], production / x1
        forcing = math.tanh(abs(surplus) / x1)
        if surplus > 0:
            change = x1 * (1 - full * full) * forcing / (1 + full * forcing)
            effective = surplus - change
        else:
            change = -production * (2 - full) * forcing / (1 + (1 - full) * forcing)
            effective = 0.0
        wetted = production + change
        production = wetted / math.sqrt(math.sqrt(1 + (4 / 9 * wetted / x1) ** 4))
        effective += wetted - production
        for lag in range(short):
            stored[lag] = stored[lag + 1] + to_store[lag] * effective
        for lag in range(long):
            direct[lag] = direct[lag + 1] + to_outlet[lag] * effective
        level = routing / x3
        exchange = x2 * level**3 * math.sqrt(level)
        filled = max(0.0, routing + stored[0] + exchange)
        routing = filled / math.sqrt(math.sqrt(1 + (filled / x3) ** 4))
        flow[day] = filled - routing + max(0.0, direct[0] + exchange)


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    rain = rng.exponential(8, DAYS) * (rng.random(DAYS) < 0.4)
    pet, flow = 2 + 1.5 * np.sin(np.arange(DAYS) / 58.1), np.zeros(DAYS)
    compiled = numba.njit(fastmath=True, error_model="numpy")(simulate)
    seconds = timeit.repeat(lambda: compiled(rain, pet, (350.0, 0.5, 90.0, 1.7), flow), number=RUNS, repeat=30)
    print(json.dumps({"best_ms": 1e3 * min(seconds) * 1e6 / (RUNS * DAYS)}))
