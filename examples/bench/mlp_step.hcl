# The timed network: full-batch Adam on 10,000 synthetic points, as in peers/jax_steps.py.

variable "steps" {
  default = 10000
}

domain "cube" {
  space = { x = [-1, 1], y = [-1, 1], z = [-1, 1] }
}

data "grid" "points" {
  domain    = domain.cube
  grid      = { x = 25, y = 20, z = 20 }
  variables = { u = sin(x + y + z) }
}

model "mlp" "network" {
  hidden = [16, 16, 16, 16, 16, 16]
}

train "network" {
  model      = model.network
  data       = data.points
  targets    = ["u"]
  precision  = "float32"
  batch      = 10000
  validation = 0

  optimizer "adam" {
    steps = var.steps
    rate  = 1e-3
  }
}
