# The Helmholtz equation with modes (1, 4), against its closed form.

variable "seed" {
  default = 0
}

locals {
  exact = sin(pi * x) * sin(4 * pi * y)
}

domain "square" {
  space = { x = [-1, 1], y = [-1, 1] }
}

pde "problem" {
  domain    = domain.square
  fields    = ["u"]
  equations = [laplacian(u) + u == (1 - 17 * pi * pi) * local.exact]

  boundary {
    conditions = [u == 0]
  }
}

model "mlp" "wider" {
  hidden = [24, 24, 24, 24, 24]
}

pinn "fit" {
  problem   = pde.problem
  model     = model.wider
  points    = { interior = 10000 }
  tolerance = 0
  seed      = var.seed

  optimizer "adam" { steps = 1000 }
  optimizer "broyden" { steps = 12000 }
}

data "grid" "reference" {
  domain    = domain.square
  grid      = { x = 101, y = 201 }
  variables = { u = local.exact }
}

module "scored" {
  source    = "./scored"
  model     = pinn.fit
  reference = data.reference
}

output "error" {
  value = module.scored.error
}
