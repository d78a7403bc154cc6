# Transfer learning for streambed heat, after Jin et al. (2025). A network learns the exact temperature of a
# homogeneous bed, and is then tuned on a few wells in a heterogeneous one. All data is synthetic.

variable "variance" {
  description = "The variance of ln K. The paper has 0.2, 0.5 and 1."
  default     = 0.5
}

variable "noise" {
  description = "The standard deviation of the river's temperature about its wave. The paper has 0.025, 0.05 and 0.075."
  default     = 0
}

variable "wells" {
  description = "The numbers of wells to try. The paper has 1, 5, 10, 20, 50 and 100."
  default     = [5, 10, 50]
}

variable "repeats" {
  description = "How many sets of wells to draw of each size. The paper has 200."
  default     = 3
}

variable "cells" {
  description = "The cells along each side of the section, an even number. The paper has 100."
  default     = 100
}

# Metres and days. The size of the section and the thermal properties are assumed.
locals {
  grid        = { x = var.cells, z = var.cells, t = var.cells + 1 }
  diffusivity = 0.0432
  ratio       = 4.18 / 2.8 # the water's heat capacity over the bed's
  half_width  = 0.32
  fluxes      = { slow = [0.2, 0.3], source = [0.4, 0.6], fast = [0.6, 0.9] }
}

domain "section" {
  space = { x = [0, 1], z = [0, 1] }
}

domain "day" {
  space = domain.section.space
  time  = [0, 1]
}

# The source: homogeneous beds, and a network fitted to one of them.

solver "streambed_series" "homogeneous" {
  for_each    = local.fluxes
  domain      = domain.day
  grid        = local.grid
  diffusivity = local.diffusivity
  velocity    = [for q in each.value : q * local.ratio]
  river       = { half_width = local.half_width, mean = 20, amplitude = 1, period = 1 }
}

model "mlp" "network" {
  inputs  = ["x", "z", "t"]
  outputs = ["T"]
  hidden  = [16, 16, 16, 16, 16, 16]
}

train "homogeneous" {
  for_each = solver.homogeneous
  model    = model.network
  data     = each.value
  weights  = min(x, 1 - x, z, 1 - z) < 1 / var.cells || t == 0 ? 10 : 1
}

predict "source" {
  model = train.homogeneous["source"]
  data  = solver.homogeneous["source"]
}

metric "mse" "source" {
  predicted = predict.source.T
  observed  = solver.homogeneous["source"].T
}

metric "layer_change" "sensitivity" {
  from = train.homogeneous["slow"]
  to   = train.homogeneous["fast"]
}

# The target: seepage through a random bed, and the heat that it carries.

data "random_field" "log_k" {
  domain   = domain.section
  grid     = { x = local.grid.x, z = local.grid.z }
  length   = 0.1
  variance = var.variance
}

data "random_field" "jitter" {
  grid   = { t = [for step in range(101) : step / 100] }
  length = 1e-4 # so that the values are independent
  seed   = 1
}

pde "flow" {
  domain     = domain.section
  fields     = ["h"]
  parameters = { log_k = data.log_k.value }
  equations  = [div(exp(log_k) * grad(h)) == 0]
  derived    = { qx = -exp(log_k) * d(h, x), qz = -exp(log_k) * d(h, z) }

  boundary {
    conditions = [h == -dot(local.fluxes.source, [x, z])]
  }
}

solver "finite_volume" "flow" {
  problem = pde.flow
  grid    = { x = local.grid.x, z = local.grid.z }
}

pde "heat" {
  domain     = domain.day
  fields     = ["T"]
  parameters = { qx = solver.flow.qx, qz = solver.flow.qz, jitter = data.jitter.value }
  equations  = [d(T, t) + local.ratio * dot([qx, qz], grad(T)) == local.diffusivity * laplacian(T)]
  initial    = [T == 20]

  boundary {
    on         = z == 0
    conditions = [T == 20 + (x <= local.half_width ? sin(2 * pi * t) + var.noise * jitter : 0)]
  }

  boundary {
    conditions = [dn(T) == 0]
  }
}

solver "finite_volume" "truth" {
  problem = pde.heat
  grid    = local.grid
}

data "derive" "noon" {
  from   = solver.truth
  select = { t = 0.5 }
}

# Each set of wells is fitted twice, with the same optimisers and limits.

locals {
  draws = merge([for size in var.wells : { for seed in range(var.repeats) : "${size}/${seed}" => { size = size, seed = seed } }]...)
  methods = {
    transfer = { model = train.homogeneous["source"], layers = [1, 2, 3] }
    scratch  = { model = model.network, layers = range(1, 8) }
  }
  fits = merge([for name, method in local.methods : { for draw in keys(local.draws) : "${name}/${draw}" => merge(method, { draw = draw }) }]...)
}

data "sample" "wells" {
  for_each = local.draws
  from     = solver.truth
  over     = ["x", "z"]
  size     = each.value.size
  seed     = each.value.seed
}

train "wells" {
  for_each = local.fits
  model    = each.value.model
  layers   = each.value.layers
  data     = data.wells[each.value.draw]
}

predict "noon" {
  for_each = train.wells
  model    = each.value
  data     = data.noon
}

metric "mse" "noon" {
  for_each  = predict.noon
  predicted = each.value.T
  observed  = data.noon.T
}

# The fit that sees no well at all.
predict "untuned" {
  model = train.homogeneous["source"]
  data  = data.noon
}

metric "mse" "untuned" {
  predicted = predict.untuned.T
  observed  = data.noon.T
}

locals {
  errors = { for size in var.wells : size => {
    for name in keys(local.methods) : name => [for seed in range(var.repeats) : metric.noon["${name}/${size}/${seed}"].value]
  } }
}

check "source" {
  condition = metric.source.value < 1e-5
}

output "mse" {
  value = {
    source  = metric.source.value
    untuned = metric.untuned.value
    wells = { for size, errors in local.errors : size => {
      transfer = mean(errors.transfer)
      scratch  = mean(errors.scratch)
      ratio    = mean(errors.scratch) / mean(errors.transfer)
    } }
  }
}

output "layer_change" {
  value = metric.sensitivity.values
}

plot "series" "sensitivity" {
  data  = metric.sensitivity.change
  label = "relative change"
  path  = "figures/layers.png"
}

plot "distribution" "errors" {
  for_each = var.wells
  values   = local.errors[each.value]
  kind     = "cumulative"
  log      = true
  title    = "${each.value} wells"
  label    = "mean squared error"
  path     = "figures/errors_${each.value}.png"
}

plot "field" "noon" {
  for_each = keys(local.methods)
  data     = predict.noon["${each.value}/${max(var.wells...)}/0"].T
  observed = data.noon.T
  path     = "figures/${each.value}.png"
}
