# The Darcy benchmark of Li et al. (2021), on synthetic data from the finite-volume solver: a unit source, zero on the
# edge, and a permeability of 12 or 3 by the sign of a Gaussian field. Their FNO reaches a relative error of 0.011.

variable "cells" {
  default = 85
}

variable "samples" {
  default = 1000
}

variable "epochs" {
  default = 42
}

variable "bar" {
  description = "The error that the check accepts."
  default     = 0.011
}

domain "square" {
  space = { x = [0, 1], y = [0, 1] }
}

data "random_field" "gaussian" {
  for_each   = { train = { size = var.samples, seed = 0 }, test = { size = 100, seed = 1 } }
  domain     = domain.square
  grid       = { x = var.cells, y = var.cells }
  covariance = "laplacian"
  tau        = 3
  alpha      = 2
  centred    = true
  size       = each.value.size
  seed       = each.value.seed
}

data "derive" "medium" {
  for_each  = data.gaussian
  from      = each.value
  variables = { permeability = value >= 0 ? 12 : 3 }
  keep      = ["permeability"]
}

pde "darcy" {
  for_each   = data.medium
  domain     = domain.square
  fields     = ["pressure"]
  parameters = { permeability = each.value.permeability }
  equations  = [-div(permeability * grad(pressure)) == 1]

  boundary {
    conditions = [pressure == 0]
  }
}

solver "finite_volume" "darcy" {
  for_each = pde.darcy
  problem  = each.value
  grid     = { x = var.cells, y = var.cells }
}

model "fno" "darcy" {
  inputs  = ["permeability"]
  outputs = ["pressure"]
}

operator "darcy" {
  model  = model.darcy
  data   = solver.darcy["train"]
  epochs = var.epochs
  batch  = 8
  loss   = "l2"
  decay  = 0.2
}

predict "test" {
  model = operator.darcy
  data  = solver.darcy["test"]
}

metric "relative_l2" "test" {
  predicted = predict.test.pressure
  observed  = solver.darcy["test"].pressure
  over      = ["x", "y"]
}

check "accurate" {
  condition = metric.test.mean <= var.bar
}

output "error" {
  value = metric.test.mean
}
