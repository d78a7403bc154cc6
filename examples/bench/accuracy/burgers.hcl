# Viscous Burgers, against the solution of Raissi et al. (2019).

variable "seed" {
  default = 0
}

variable "data" {
  description = "The folder of published solutions."
}

domain "rod" {
  space = { x = [-1, 1] }
  time  = [0, 1]
}

pde "problem" {
  domain    = domain.rod
  fields    = ["u"]
  equations = [d(u, t) + u * d(u, x) == 0.01 / pi * d(u, x, x)]
  initial   = [u == -sin(pi * x)]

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

data "file" "reference" {
  path   = "${var.data}/deepxde/Burgers.npz"
  dims   = { usol = ["x", "t"] }
  rename = { usol = "u" }
}

module "scored" {
  source    = "./scored"
  model     = pinn.fit
  reference = data.reference
}

output "error" {
  value = module.scored.error
}
