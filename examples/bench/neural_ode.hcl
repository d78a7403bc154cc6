# The timed neural ODE: full-batch Adam on 64 synthetic spirals of 32 times each, as in peers/torchdiffeq_step.py.

variable "steps" {
  default = 2000
}

variable "integrator" {
  default = "rk4"
}

data "grid" "spirals" {
  grid      = { phase = [for i in range(64) : i / 10], t = [for i in range(32) : i / 10] }
  variables = { x = exp(-0.1 * t) * cos(2 * t + phase), y = exp(-0.1 * t) * sin(2 * t + phase) }
}

model "neural_ode" "spirals" {
  states     = ["x", "y"]
  hidden     = [64, 64]
  integrator = var.integrator
  tolerance  = 1e-4
}

train "spirals" {
  model      = model.spirals
  data       = data.spirals
  shooting   = 0
  precision  = "float32"
  validation = 0

  optimizer "adam" {
    steps = var.steps
    rate  = 1e-3
  }
}
