# A network corrects the flux of a coarse solver of Burgers' equation, and is trained through that solver.
# On starts that it has not seen, it is as accurate as a grid four times finer. All data is synthetic.

variable "seed" {
  default = 0
}

variable "cells" {
  default = 32
}

domain "ring" {
  space    = { x = [0, 1] }
  time     = [0, 0.3]
  periodic = ["x"]
}

domain "circle" {
  space    = { x = [0, 1] }
  periodic = ["x"]
}

data "random_field" "start" {
  for_each   = { training = 0, unseen = 1 }
  domain     = domain.circle
  grid       = { x = 1024 }
  covariance = "gaussian"
  length     = 0.15
  variance   = 0.09
  size       = 8
  seed       = 2 * var.seed + each.value
}

# The network reads the first differences of the solution, and the correction is a flux, so it keeps the total.
pde "burgers" {
  domain     = domain.ring
  fields     = ["u"]
  parameters = { start = data.start["training"].value, correction = 0, viscosity = 0.02, width = 1 / var.cells }
  derived    = { slope = 10 * width * d(u, x), bend = 50 * pow(width, 2) * d(u, x, x), twist = 150 * pow(width, 3) * d(u, x, x, x) }
  equations  = [d(u, t) + d(u * u / 2, x) + d(1e-3 * correction, x) == viscosity * d(u, x, x)]
  initial    = [u == start]
}

solver "spectral" "truth" {
  for_each   = data.start
  problem    = pde.burgers
  parameters = { start = each.value.value }
  grid       = { x = 256, t = 4 }
}

data "grid" "centres" {
  grid = { x = [for i in range(var.cells) : (i + 0.5) / var.cells], t = [0.1, 0.2, 0.3] }
}

predict "truth" {
  for_each = solver.truth
  model    = each.value
  data     = data.centres
}

model "mlp" "correction" {
  inputs = ["u", "slope", "bend", "twist"]
  hidden = [8]
}

model "finite_volume" "corrected" {
  problem    = pde.burgers
  parameters = { correction = model.correction }
  grid       = { x = var.cells }
  scheme     = "runge_kutta"
  step       = 0.01
}

train "corrected" {
  model      = model.corrected
  data       = predict.truth["training"]
  targets    = ["u"]
  validation = 0
  seed       = var.seed

  optimizer "broyden" {
    steps = 150
  }
}

solver "finite_volume" "unseen" {
  for_each = {
    coarse    = { cells = var.cells, correction = 0 }
    corrected = { cells = var.cells, correction = train.corrected }
    finer     = { cells = 4 * var.cells, correction = 0 }
  }
  problem    = pde.burgers
  parameters = { start = data.start["unseen"].value, correction = each.value.correction }
  grid       = { x = each.value.cells, t = [0.1, 0.2, 0.3] }
}

# Each is judged at the centres of its own cells.
predict "exact" {
  for_each = solver.unseen
  model    = solver.truth["unseen"]
  data     = each.value.u
}

metric "relative_l2" "error" {
  for_each  = solver.unseen
  predicted = each.value.u
  observed  = predict.exact[each.key].u
}

check "as_if_finer" {
  condition = metric.error["corrected"].value < metric.error["finer"].value
}

output "errors" {
  value = { for name, error in metric.error : name => error.value }
}
