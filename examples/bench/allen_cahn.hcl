# The timed stencil: Euler steps of the Allen-Cahn equation on a periodic grid of unit cells.

variable "cells" {
  default = 512
}

variable "steps" {
  default = 20000
}

domain "torus" {
  space    = { x = [0, var.cells], y = [0, var.cells] }
  time     = [0, 0.1 * var.steps]
  periodic = ["x", "y"]
}

pde "allen_cahn" {
  domain    = domain.torus
  fields    = ["u"]
  equations = [d(u, t) == laplacian(u) + u - pow(u, 3)]
  initial   = [u == sin(12.9898 * x * y + 78.233 * x)]
}

solver "finite_volume" "allen_cahn" {
  problem = pde.allen_cahn
  grid    = { x = var.cells, y = var.cells, t = [0.1 * var.steps] }
  scheme  = "euler"
  step    = 0.1
}
