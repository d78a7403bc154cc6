# A synthetic mound of water collapses in a closed basin with a wavy bed. Every cell is wet, so none is skipped.
# peers/landlab_inertial.py times the same problem.

variable "size" {
  default = 512
}

variable "duration" {
  default = 7200
}

variable "precision" {
  default = "float64"
}

locals {
  cell    = 10
  side    = var.size * local.cell
  centres = [for i in range(var.size) : i * local.cell]
}

data "grid" "basin" {
  grid      = { y = local.centres, x = local.centres }
  variables = { bed = 0.2 * sin(x / 100) * cos(y / 100) }
}

solver "shallow_water" "flood" {
  terrain       = data.basin.bed
  equations     = "local_inertial"
  precision     = var.precision
  duration      = var.duration
  manning       = 0.03
  initial_level = 1 + 0.5 * exp(-50 * (pow(x / local.side - 0.5, 2) + pow(y / local.side - 0.5, 2)))
  times         = [var.duration]
}

output "steps" {
  value = solver.flood.steps
}

output "mass_error" {
  value = solver.flood.mass_error
}
