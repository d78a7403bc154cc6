# Finds the Korteweg-de Vries equation in a synthetic field with 5% noise.

variable "field" { default = "field.npz" }

domain "ring" {
  space    = { x = [-1, 1] }
  time     = [0, 1]
  periodic = ["x"]
}

pde "kdv" {
  domain    = domain.ring
  fields    = ["u"]
  equations = [d(u, t) + u * d(u, x) + 0.0025 * d(u, x, x, x) == 0]
  initial   = [u == cos(pi * x)]
}

solver "spectral" "kdv" {
  problem = pde.kdv
  grid    = { x = 512, t = 201 }
}

data "random_field" "noise" {
  grid   = { t = solver.kdv.t, x = solver.kdv.x }
  length = 1e-6
}

data "derive" "field" {
  from      = [solver.kdv, data.noise]
  variables = { u = u + 0.05 * sqrt(0.5) * value }
}

export "field" {
  data = data.field.u
  path = var.field
}

discover "law" {
  data = data.field.u
}

output "equation" {
  value = discover.law.equations.u
}
