"""Times an Adam step of torchdiffeq on ../neural_ode.hcl, with the method that is named.

It differentiates through the steps, which is faster than its adjoint, and takes the better of one and all threads.
"""

import json
import sys
import time

import torch
from torchdiffeq import odeint


def best_step(method: str) -> float:
    torch.manual_seed(0)
    times, phase = torch.arange(32) / 10, torch.arange(64) / 10
    angle = 2 * times[:, None] + phase
    spirals = torch.exp(-0.1 * times)[:, None, None] * torch.stack([angle.cos(), angle.sin()], dim=-1)
    linear, tanh = torch.nn.Linear, torch.nn.Tanh
    rates = torch.nn.Sequential(linear(2, 64), tanh(), linear(64, 64), tanh(), linear(64, 2))
    optimiser = torch.optim.Adam(rates.parameters(), lr=1e-3, fused=True)
    taken = []
    for _ in range(150):
        start = time.perf_counter()
        optimiser.zero_grad()
        path = odeint(
            lambda _, y: rates(y),
            spirals[0],
            times,
            method=method,
            rtol=1e-4,
            atol=1e-7,
        )
        torch.nn.functional.mse_loss(path, spirals).backward()
        optimiser.step()
        taken.append(time.perf_counter() - start)
    # Until the network has learned to turn, an adaptive method has next to nothing to do.
    return min(taken[100:])


def main() -> None:
    torch.set_flush_denormal(True)
    best = best_step(sys.argv[1])
    torch.set_num_threads(1)
    print(json.dumps({"best_ms": 1e3 * min(best, best_step(sys.argv[1]))}))


if __name__ == "__main__":
    main()
