# The timed steady solve: Darcy flow through a synthetic log-normal conductivity.

variable "cells" {
  default = 1024
}

variable "field" {
  description = "Where the conductivity is written, for the peer to read."
  default     = "log_k.npz"
}

domain "square" {
  space = { x = [0, 1], y = [0, 1] }
}

data "random_field" "log_k" {
  domain     = domain.square
  grid       = { x = var.cells, y = var.cells }
  covariance = "exponential"
  length     = 0.05
  variance   = 2
}

export "log_k" {
  data = data.log_k
  path = var.field
}

pde "darcy" {
  domain     = domain.square
  fields     = ["h"]
  parameters = { log_k = data.log_k.value }
  equations  = [-div(exp(log_k) * grad(h)) == 1]

  boundary {
    conditions = [h == 0]
  }
}

solver "finite_volume" "darcy" {
  problem = pde.darcy
  grid    = { x = var.cells, y = var.cells }
}
