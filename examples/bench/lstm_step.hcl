# The timed LSTM: 32 inputs, 128 cells, and 256 synthetic sequences of 365 steps, as in peers/torch_lstm.py.

variable "steps" {
  default = 100
}

locals {
  inputs = { for i in range(32) : "x${i}" => sin((i + 1) * time + site) }
}

data "grid" "series" {
  grid      = { site = range(256), time = range(365) }
  variables = merge(local.inputs, { y = cos(time + site) })
}

model "lstm" "network" {
  inputs  = [for i in range(32) : "x${i}"]
  hidden  = 128
  dropout = 0
}

train "network" {
  model      = model.network
  data       = data.series
  targets    = ["y"]
  batch      = 256
  validation = 0

  optimizer "adam" {
    steps = var.steps
    rate  = 1e-3
  }
}
