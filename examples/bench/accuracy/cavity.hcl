# A cavity under a lid whose speed is a parabola, against the reference of PINNacle (Hao et al. 2024).
# As there, the error is that of the three fields together. Most of it is in the pressure at the lid's two corners, where the true one is infinite.

variable "seed" {
  default = 0
}

variable "data" {
  description = "The folder of published solutions."
}

domain "square" {
  space = { x = [0, 1], y = [0, 1] }
}

pde "problem" {
  domain = domain.square
  fields = ["u", "v", "p"]
  equations = [
    dot([u, v], grad(u)) + d(p, x) == 0.01 * laplacian(u),
    dot([u, v], grad(v)) + d(p, y) == 0.01 * laplacian(v),
    div([u, v]) == 0,
  ]

  boundary {
    on         = "y_max"
    conditions = [u == 8 * x * (1 - x), v == 0]
  }

  boundary {
    conditions = [u == 0, v == 0]
  }

  boundary {
    at         = { x = 0, y = 0 }
    conditions = [p == 0]
  }
}

pinn "fit" {
  problem = pde.problem
  seed    = var.seed
}

data "file" "reference" {
  path    = "${var.data}/pinnacle/lid_driven_a8.dat"
  columns = ["x", "y", "u", "v", "p"]
}

module "scored" {
  for_each  = ["u", "v", "p"]
  source    = "./scored"
  model     = pinn.fit
  reference = data.reference
  field     = each.key
}

output "error" {
  value = sqrt(sum([for field in module.scored : pow(field.misfit, 2)]) / sum([for field in module.scored : pow(field.misfit / field.error, 2)]))
}

output "errors" {
  value = { for name, field in module.scored : name => field.error }
}
