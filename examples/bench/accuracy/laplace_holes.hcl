# Laplace's equation in a square with four holes, against the reference of PINNacle (Hao et al. 2024).

variable "seed" {
  default = 0
}

variable "data" {
  description = "The folder of published solutions."
}

domain "plate" {
  space = { x = [-0.5, 0.5], y = [-0.5, 0.5] }
  shape = difference(box([-0.5, -0.5], [0.5, 0.5]), union([
    for hole in [[0.3, 0.3, 0.1], [-0.3, 0.3, 0.1], [0.3, -0.3, 0.1], [-0.3, -0.3, 0.1]] :
    disc([hole[0], hole[1]], hole[2], "hole")
  ]))
}

pde "problem" {
  domain    = domain.plate
  fields    = ["u"]
  equations = [laplacian(u) == 0]

  boundary {
    on         = "hole"
    conditions = [u == 0]
  }

  boundary {
    conditions = [u == 1]
  }
}

pinn "fit" {
  problem = pde.problem
  seed    = var.seed
}

data "file" "reference" {
  path    = "${var.data}/pinnacle/poisson1_cg_data.dat"
  columns = ["x", "y", "u"]
}

module "scored" {
  source    = "./scored"
  model     = pinn.fit
  reference = data.reference
}

output "error" {
  value = module.scored.error
}
