# The timed mixture of three normal distributions: full-batch Adam on 10,000 synthetic points, as in peers/jax_tasks.py.

variable "steps" {
  default = 5000
}

domain "cube" {
  space = { x = [-1, 1], y = [-1, 1], z = [-1, 1] }
}

# A sine of a huge argument serves as noise.
data "grid" "points" {
  domain    = domain.cube
  grid      = { x = 25, y = 20, z = 20 }
  variables = { u = sin(x + y + z) + 0.3 * sin(1e4 * x * y + 1e3 * z) }
}

model "mlp" "network" {
  hidden = [32, 32]
  head   = "normal"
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
