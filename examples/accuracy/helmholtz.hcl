# The Helmholtz equation, with one wave across x and four across y.

domain "square" {
  for_each = local.units
  space    = { x = [-each.value.length, each.value.length], y = [-each.value.length, each.value.length] }
}

locals {
  modes = { for name, unit in local.units : name => unit.amplitude * sin(pi * x / unit.length) * sin(4 * pi * y / unit.length) }
}

pde "helmholtz" {
  for_each   = local.units
  domain     = domain.square[each.key]
  fields     = ["u"]
  parameters = { k = 1 / each.value.length }
  equations  = [laplacian(u) + k * k * (u - each.value.baseline) == k * k * (1 - 17 * pi * pi) * local.modes[each.key]]

  boundary {
    conditions = [u == each.value.baseline]
  }
}

module "helmholtz" {
  for_each = local.units
  source   = "./scored"
  problem  = pde.helmholtz[each.key]
  exact    = each.value.baseline + local.modes[each.key]
  baseline = each.value.baseline
  grid     = { x = 101, y = 201 }
  seed     = var.seed
}
