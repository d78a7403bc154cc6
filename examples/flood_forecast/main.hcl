# Flood maps from a forecast of rain. A runoff model turns each storm into the river's discharge, a coarse solver spreads that
# over the valley, and a surrogate upgrades its depths to the fine grid (Fraehr et al. 2022). The valley and the storms are synthetic.

variable "cell" {
  description = "The fine grid's cell, in m. The coarse grid's is 40 m."
  default     = 10
}

variable "storms" {
  description = "How many storms the surrogate learns from. It is scored on four others."
  default     = 12
}

locals {
  duration = 10 * 3600
  sets = {
    past   = { size = var.storms, seed = 0, depth = [20, 130] }
    unseen = { size = 4, seed = 1, depth = [40, 110] }
  }
}

# Rain.

data "sample" "storms" {
  for_each = local.sets
  ranges   = { total = each.value.depth, peak = [1.5, 3.5], spread = [0.4, 1.2] } # mm, h, h
  method   = "sobol"
  size     = each.value.size
  seed     = each.value.seed
}

data "grid" "clock" {
  grid = { t = range(0, local.duration + 1, 900) }
}

data "derive" "rain" {
  for_each  = data.storms
  from      = [each.value, data.clock]
  variables = { rain = total * exp(-pow((t / 3600 - peak) / spread, 2) / 2) / (spread * sqrt(2 * pi)) }
  keep      = ["rain"]
  units     = { rain = "mm/h" }
}

# Runoff from the 25 km2 upstream. The wetter the soil, the more of the rain runs off.

model "system" "catchment" {
  inputs     = ["rain"]
  parameters = { capacity = 120, area = 25, baseflow = 2 }
  states     = { soil = 0.4 * capacity }
  terms      = { fallen = rain * dt / 3600 }
  fluxes = {
    excess    = fallen * pow(min(soil / capacity, 1), 2)
    discharge = baseflow + 1000 * area * arriving / dt
  }
  next = { soil = soil + fallen - excess }

  lag "arriving" {
    of      = excess
    steps   = 24
    weights = age * age * exp(-age / 2.5)
  }

  outputs = ["discharge"]
  units   = { rain = "mm/h", discharge = "m3/s" }
}

predict "river" {
  for_each = data.rain
  model    = model.catchment
  data     = each.value
}

# A winding channel in a hummocky valley, which the coarse grid all but loses.

data "grid" "valley" {
  grid = { x = range(var.cell / 2, 1600, var.cell), y = range(var.cell / 2, 640, var.cell) }
  variables = {
    z = (0.002 * (1600 - x) + 3.5 * pow((y - 320) / 320, 2) + 0.3 * sin(x / 37) * sin(y / 29)
    -1.5 * exp(-pow((y - 320 - 90 * sin(x / 130)) / 25, 2)))
  }
  units = { z = "m" }
}

data "derive" "blurred" {
  from        = data.valley
  regrid      = { x = range(20, 1600, 40), y = range(20, 640, 40) }
  interpolate = { z = "mean" }
}

locals {
  terrains = { fine = data.valley.z, coarse = data.blurred.z }
  floods   = merge([for set in keys(local.sets) : { for grid in ["fine", "coarse"] : "${set}/${grid}" => { set = set, grid = grid } }]...)
}

solver "shallow_water" "flood" {
  for_each  = local.floods
  terrain   = local.terrains[each.value.grid]
  equations = "local_inertial"
  manning   = 0.04
  duration  = local.duration
  times     = 21

  boundary "discharge" {
    on        = "x_min"
    discharge = predict.river[each.value.set].discharge
  }

  boundary "open" {
    on    = "x_max"
    slope = 0.002
  }
}

surrogate "depth" {
  from      = solver.flood["past/coarse"].depth
  to        = solver.flood["past/fine"].depth
  samples   = ["sample", "t"]
  wet_depth = 0.03
}

# The forecast needs only the coarse solver. The fine one is run on the unseen storms to score it.

predict "forecast" {
  model = surrogate.depth
  data  = solver.flood["unseen/coarse"].depth
}

data "derive" "raw" {
  from   = solver.flood["unseen/coarse"].depth
  regrid = { x = data.valley.x, y = data.valley.y }
}

locals {
  depths = { forecast = predict.forecast.depth, coarse = data.raw.depth, fine = solver.flood["unseen/fine"].depth }
}

data "derive" "peak" {
  for_each = ["forecast", "coarse", "fine"]
  from     = local.depths[each.key]

  aggregate {
    over      = ["t"]
    statistic = "max"
  }
}

metric "rmse" "depth" {
  for_each  = ["forecast", "coarse"]
  predicted = local.depths[each.key]
  observed  = local.depths.fine
}

metric "csi" "extent" {
  for_each  = ["forecast", "coarse"]
  predicted = data.peak[each.key].depth
  observed  = data.peak["fine"].depth
}

check "depth" {
  condition = metric.depth["forecast"].value < min(0.03, metric.depth["coarse"].value / 3)
}

check "extent" {
  condition = metric.extent["forecast"].value > 0.95
}

output "rmse" {
  description = "Of the depth at all times, in m."
  value       = { for name, score in metric.depth : name => score.value }
}

output "csi" {
  description = "Of the greatest extent."
  value       = { for name, score in metric.extent : name => score.value }
}

output "saving" { value = surrogate.depth.saving }

plot "series" "river" {
  data  = predict.river["unseen"].discharge
  title = "The unseen storms (synthetic)"
  path  = "figures/discharge.png"
}

plot "field" "peak" {
  data     = data.peak["forecast"].depth
  observed = data.peak["fine"].depth
  title    = "Greatest depth, forecast against the fine solver (synthetic)"
  path     = "figures/depth.png"
}
