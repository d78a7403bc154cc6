# The Korteweg-de Vries equation, as Raissi et al. (2019) pose it, against the spectral solver.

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
  equations = [d(u, t) + u * d(u, x) + 0.0025 * d(u, x, x, x) == 0]
  initial   = [u == cos(pi * x)]
}

pinn "fit" {
  problem = pde.problem
  seed    = var.seed
}

solver "spectral" "fine" {
  problem = pde.problem
  grid    = { x = 512, t = 201 }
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
