# Fits a PINN with the default settings, and scores its field u against an exact solution.

variable "problem" {}
variable "exact" {}
variable "grid" {}
variable "seed" {}

variable "baseline" {
  description = "A constant that is taken off before the error is measured, so that kelvin does not flatter it."
  default     = 0
}

pinn "fit" {
  problem = var.problem
  seed    = var.seed
}

data "grid" "exact" {
  domain    = var.problem.domain
  grid      = var.grid
  variables = { u = var.exact, baseline = var.baseline }
}

predict "fit" {
  model = pinn.fit
  data  = data.exact
}

metric "rmse" "misfit" {
  predicted = predict.fit.u
  observed  = data.exact.u
}

metric "rmse" "size" {
  predicted = data.exact.baseline
  observed  = data.exact.u
}

locals {
  error = metric.misfit.value / metric.size.value
}

check "accurate" {
  condition = local.error < 1e-5
}

output "error" {
  value = local.error
}
