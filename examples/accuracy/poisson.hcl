# Steady conduction with a varying conductivity, and Dirichlet, Neumann and Robin faces.

domain "plate" {
  for_each = local.units
  space    = { x = [0, each.value.length], y = [0, 2 * each.value.length] }
}

locals {
  poisson = {
    for name, unit in local.units :
    name => unit.baseline + unit.amplitude * (sin(pi * x / unit.length) * cos(2 * y / unit.length) + exp(x * y / (2 * pow(unit.length, 2))))
  }
}

pde "poisson" {
  for_each = local.units
  domain   = domain.plate[each.key]
  fields   = ["u"]
  parameters = {
    k     = 2 + sin(3 * x / each.value.length) * cos(2 * y / each.value.length)
    h     = 4 / each.value.length
    exact = local.poisson[each.key]
  }
  equations = [div(k * grad(u)) == div(k * grad(exact))]

  boundary {
    on         = ["x_min", "y_min"]
    conditions = [u == exact]
  }

  boundary {
    on         = "x_max"
    conditions = [dn(u) == dn(exact)]
  }

  boundary {
    conditions = [k * dn(u) + h * u == k * dn(exact) + h * exact]
  }
}

module "poisson" {
  for_each = local.units
  source   = "./scored"
  problem  = pde.poisson[each.key]
  exact    = local.poisson[each.key]
  baseline = each.value.baseline
  grid     = { x = 101, y = 101 }
  seed     = var.seed
}
