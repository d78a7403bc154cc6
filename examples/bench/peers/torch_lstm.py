"""Times an Adam step of PyTorch's LSTM at the size of ../lstm_step.hcl. Only the last step of a sequence is scored."""

import json
import time

import torch


def main() -> None:
    torch.set_flush_denormal(True)
    cells, head = torch.nn.LSTM(32, 128), torch.nn.Linear(128, 1)
    optimiser = torch.optim.Adam([*cells.parameters(), *head.parameters()])
    inputs, targets = torch.randn(365, 256, 32), torch.randn(256, 1)
    times = []
    for _ in range(12):
        start = time.perf_counter()
        optimiser.zero_grad()
        _, (last, _) = cells(inputs)
        torch.nn.functional.mse_loss(head(last[0]), targets).backward()
        optimiser.step()
        times.append(time.perf_counter() - start)
    print(json.dumps({"best_ms": 1e3 * min(times)}))


if __name__ == "__main__":
    main()
