# The timed meta-learning: sine waves of any amplitude and phase, 32 points to adapt to and 32 to judge by, as in peers/jax_tasks.py.

variable "steps" {
  default = 5000
}

data "sample" "tasks" {
  ranges    = { amplitude = [0.1, 5], phase = [0, pi] }
  dimension = "task"
  size      = 500
}

data "grid" "line" {
  grid = { x = range(-5, 5, 0.1) }
}

data "derive" "waves" {
  from      = [data.tasks, data.line]
  variables = { y = amplitude * sin(x + phase) }
}

model "mlp" "network" {
  inputs  = ["x"]
  outputs = ["y"]
  hidden  = [40, 40]
}

train "network" {
  model     = model.network
  data      = data.waves
  tasks     = "task"
  precision = "float32"

  meta "maml" {}

  optimizer "adam" {
    steps = var.steps
    rate  = 1e-3
  }
}
