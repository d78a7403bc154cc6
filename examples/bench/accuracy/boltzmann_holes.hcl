# A screened Poisson equation in a square with four holes, against the reference of PINNacle (Hao et al. 2024).

variable "seed" {
  default = 0
}

variable "data" {
  description = "The folder of published solutions."
}

domain "plate" {
  space = { x = [-1, 1], y = [-1, 1] }
  shape = difference(box([-1, -1], [1, 1]), union([
    for hole in [[0.5, 0.5, 0.2], [0.4, -0.4, 0.4], [-0.2, -0.7, 0.1], [-0.6, 0.5, 0.3]] :
    disc([hole[0], hole[1]], hole[2], "hole")
  ]))
}

pde "problem" {
  domain    = domain.plate
  fields    = ["u"]
  equations = [-laplacian(u) + 64 * u == 10 * (17 + x * x + y * y) * sin(pi * x) * sin(4 * pi * y)]

  boundary {
    on         = "hole"
    conditions = [u == 1]
  }

  boundary {
    conditions = [u == 0.2]
  }
}

pinn "fit" {
  problem = pde.problem
  seed    = var.seed
}

data "file" "reference" {
  path    = "${var.data}/pinnacle/poisson_boltzmann2d.dat"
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
