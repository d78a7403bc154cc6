# A plucked string of two modes, over one period of the slower.

domain "string" {
  for_each = local.units
  space    = { x = [0, each.value.length] }
  time     = [0, 2 * each.value.duration]
}

pde "wave" {
  for_each   = local.units
  domain     = domain.string[each.key]
  fields     = ["u"]
  parameters = { c = each.value.length / each.value.duration, phase = pi * x / each.value.length }
  equations  = [d(u, t, t) == c * c * d(u, x, x)]
  initial    = [u == each.value.baseline + each.value.amplitude * (sin(phase) + 0.5 * sin(3 * phase)), d(u, t) == 0]

  boundary {
    conditions = [u == each.value.baseline]
  }
}

module "wave" {
  for_each = local.units
  source   = "./scored"
  problem  = pde.wave[each.key]
  exact = each.value.baseline + each.value.amplitude * sum([
    for mode, size in { 1 = 1, 3 = 0.5 } : size * sin(mode * pi * x / each.value.length) * cos(mode * pi * t / each.value.duration)
  ])
  baseline = each.value.baseline
  grid     = { x = 101, t = 201 }
  seed     = var.seed
}
