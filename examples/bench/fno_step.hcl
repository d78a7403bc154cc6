# The timed FNO: 16 synthetic samples of 64 x 64, with 32 channels, 12 modes and 4 layers, as in peers/torch_fno.py.

variable "steps" {
  default = 400
}

data "grid" "fields" {
  grid      = { sample = range(17), x = range(64), y = range(64) }
  variables = { f = sin((sample + 1) * x * y), u = cos(sample + x / 9) * sin(y / 7) }
}

model "fno" "network" {
  inputs  = ["f"]
  outputs = ["u"]
  width   = 32
  modes   = [12]
  depth   = 4
}

operator "network" {
  model      = model.network
  data       = data.fields
  loss       = "l2"
  batch      = 16
  validation = 0.06

  optimizer "adam" {
    steps = var.steps
    rate  = 1e-3
  }
}
