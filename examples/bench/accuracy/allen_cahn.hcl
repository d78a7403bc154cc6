# The Allen-Cahn equation, as Raissi et al. (2019) pose it, against the spectral solver.

variable "seed" {
  default = 0
}

domain "ring" {
  space    = { x = [-1, 1] }
  time     = [0, 1]
  periodic = ["x"]
}

pde "problem" {
  domain    = domain.ring
  fields    = ["u"]
  equations = [d(u, t) == 0.0001 * d(u, x, x) + 5 * u - 5 * pow(u, 3)]
  initial   = [u == x * x * cos(pi * x)]
}

pinn "fit" {
  problem = pde.problem
  seed    = var.seed
  windows = 4
}

solver "spectral" "fine" {
  problem = pde.problem
  grid    = { x = 8192, t = 201 }
}

data "grid" "points" {
  grid = { x = range(-1, 1, 1 / 256), t = solver.fine.t }
}

predict "reference" {
  model = solver.fine
  data  = data.points
}

module "scored" {
  source    = "./scored"
  model     = pinn.fit
  reference = predict.reference
}

output "error" {
  value = module.scored.error
}
