# The lid-driven cavity: steady flow in a box whose top slides, scored against the table of
# Ghia, Ghia and Shin (1982, J. Comput. Phys. 48:387).
#
#   thalweg apply examples/cavity --var table=ghia_et_al_1982_lid_driven_cavity.dat
#
# The table is the transcription in examples/data of PetIBM (github.com/barbagroup/PetIBM).

variable "table" {
  description = "Ghia's table: y, then u at five Reynolds numbers, x, then v at the same five."
  type        = string
}

variable "reynolds" {
  description = "100 or 1000."
  default     = 100
}

variable "cells" {
  default = 96
}

domain "box" {
  space = { x = [0, 1], y = [0, 1] }
}

pde "cavity" {
  domain     = domain.box
  fields     = ["u", "v", "p"]
  parameters = { nu = 1 / var.reynolds }
  derived    = { speed = sqrt(u * u + v * v), vorticity = d(v, x) - d(u, y) }
  equations = [
    u * d(u, x) + v * d(u, y) + d(p, x) == nu * laplacian(u),
    u * d(v, x) + v * d(v, y) + d(p, y) == nu * laplacian(v),
    d(u, x) + d(v, y) == 0,
  ]

  boundary {
    on         = "y_max"
    conditions = [u == 1, v == 0]
  }

  boundary {
    conditions = [u == 0, v == 0]
  }
}

# The cells crowd towards the walls, where the flow changes fastest.
locals {
  centres = [for i in range(var.cells) : (i + 0.5) / var.cells - 0.08 * sin(2 * pi * (i + 0.5) / var.cells)]
}

solver "navier_stokes" "cavity" {
  problem = pde.cavity
  grid    = { x = local.centres, y = local.centres }
}

data "file" "ghia" {
  path    = var.table
  columns = ["height", "u100", "u1000", "u3200", "u5000", "u10000", "across", "v100", "v1000", "v3200", "v5000", "v10000"]
}

# u is tabulated up the middle of the box, and v across it.
data "derive" "line" {
  for_each  = ["u", "v"]
  from      = data.ghia
  variables = { x = each.key == "u" ? 0.5 : across, y = each.key == "u" ? height : 0.5 }
}

predict "line" {
  for_each = data.line
  model    = solver.cavity
  data     = each.value
}

metric "max_error" "line" {
  for_each  = predict.line
  predicted = each.value[each.key]
  observed  = data.ghia["${each.key}${var.reynolds}"]
}

plot "field" "speed" {
  data = solver.cavity.speed
}

locals {
  error = max(metric.line["u"].value, metric.line["v"].value)
}

# At 1000 the table itself is 0.019 from the converged flow.
check "matches_ghia" {
  condition = local.error < (var.reynolds <= 100 ? 0.01 : 0.025)
}

output "error" {
  description = "The largest difference from the table, as a share of the lid's speed."
  value       = local.error
}
