"""An ordinary PyTorch module, which knows nothing of Thalweg."""

from torch import nn


def perceptron(width: int) -> nn.Module:
    return nn.Sequential(nn.Linear(2, width), nn.Tanh(), nn.Linear(width, width), nn.Tanh(), nn.Linear(width, 1))
