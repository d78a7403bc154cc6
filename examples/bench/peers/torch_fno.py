"""Times an Adam step of an FNO in PyTorch at the size of ../fno_step.hcl. It transforms only the kept columns."""

import json
import time

import torch
from torch.fft import fft, ifft, irfft, rfft
from torch.nn.functional import gelu

BATCH, POINTS, WIDTH, MODES, DEPTH = 16, 64, 32, 12, 4


def convolve(hidden: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    waves = fft(rfft(hidden)[..., :MODES], dim=2)
    kept = torch.cat([waves[:, :, :MODES], waves[:, :, 1 - MODES :]], 2).permute(2, 3, 0, 1).contiguous()
    mixed = (kept @ torch.view_as_complex(weights)).permute(2, 3, 0, 1)
    dropped = mixed.new_zeros(BATCH, WIDTH, POINTS - 2 * MODES + 1, MODES)
    return irfft(ifft(torch.cat([mixed[:, :, :MODES], dropped, mixed[:, :, MODES:]], 2), dim=2), n=POINTS)


def main() -> None:
    torch.set_flush_denormal(True)
    sizes = [(3, WIDTH), *[(WIDTH, WIDTH)] * DEPTH, (WIDTH, 2 * WIDTH), (2 * WIDTH, 1)]
    pointwise = torch.nn.ModuleList(torch.nn.Conv2d(inputs, outputs, 1) for inputs, outputs in sizes)
    spectra = torch.nn.ParameterList(torch.rand(2 * MODES - 1, MODES, WIDTH, WIDTH, 2) / 1024 for _ in range(DEPTH))
    optimiser = torch.optim.Adam([*pointwise.parameters(), *spectra.parameters()], fused=True)
    inputs, targets = torch.randn(BATCH, 3, POINTS, POINTS), torch.randn(BATCH, 1, POINTS, POINTS)
    times = []
    for _ in range(16):
        start = time.perf_counter()
        optimiser.zero_grad()
        hidden = pointwise[0](inputs)
        for layer, weights in enumerate(spectra):
            hidden = gelu(convolve(hidden, weights) + pointwise[layer + 1](hidden))
        torch.nn.functional.mse_loss(pointwise[-1](gelu(pointwise[-2](hidden))), targets).backward()
        optimiser.step()
        times.append(time.perf_counter() - start)
    print(json.dumps({"best_ms": 1e3 * min(times)}))


if __name__ == "__main__":
    main()
