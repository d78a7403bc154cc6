# Advection and diffusion at a Péclet number of 50: a steady boundary layer, and a moving plume.

locals {
  peclet = 50
  flow = {
    for name, unit in local.units : name => {
      speed       = unit.length / unit.duration
      diffusivity = pow(unit.length, 2) / unit.duration / local.peclet
    }
  }
}

domain "reach" {
  for_each = local.units
  space    = { x = [0, each.value.length] }
}

pde "layer" {
  for_each   = local.units
  domain     = domain.reach[each.key]
  fields     = ["u"]
  parameters = local.flow[each.key]
  equations  = [speed * d(u, x) == diffusivity * d(u, x, x)]

  boundary {
    conditions = [u == each.value.baseline + each.value.amplitude * x / each.value.length]
  }
}

module "layer" {
  for_each = local.units
  source   = "./scored"
  problem  = pde.layer[each.key]
  exact    = each.value.baseline + each.value.amplitude * (exp(local.peclet * x / each.value.length) - 1) / (exp(local.peclet) - 1)
  baseline = each.value.baseline
  grid     = { x = 2001 }
  seed     = var.seed
}

domain "passage" {
  for_each = local.units
  space    = domain.reach[each.key].space
  time     = [0, each.value.duration]
}

locals {
  age = { for name, unit in local.units : name => 0.1 + t / unit.duration }
  plume = {
    for name, unit in local.units :
    name => unit.baseline + unit.amplitude * sqrt(0.1 / local.age[name]) * exp(-local.peclet * pow(x / unit.length - 0.1 - local.age[name], 2) / (4 * local.age[name]))
  }
}

pde "plume" {
  for_each   = local.units
  domain     = domain.passage[each.key]
  fields     = ["u"]
  parameters = local.flow[each.key]
  equations  = [d(u, t) + speed * d(u, x) == diffusivity * d(u, x, x)]
  initial    = [u == local.plume[each.key]]

  boundary {
    conditions = [u == local.plume[each.key]]
  }
}

module "plume" {
  for_each = local.units
  source   = "./scored"
  problem  = pde.plume[each.key]
  exact    = local.plume[each.key]
  baseline = each.value.baseline
  grid     = { x = 201, t = 101 }
  seed     = var.seed
}
