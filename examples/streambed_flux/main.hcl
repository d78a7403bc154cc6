# Seepage from a profile of temperatures, in metres and days. Fluxes are positive downward. The file beside this one is
# synthetic: Stallman's solution for a daily and a half-daily wave under a flux of 0.25 m/d, with noise of 0.02 degrees.

variable "file" {
  description = "The logger's table, or null for the synthetic one."
  type        = string
  default     = null
}

variable "columns" {
  description = "A name for each of its columns. Those that are read are time, and T1 to T4 from the top down."
  default     = ["time", "T1", "T2", "T3", "T4"]
}

variable "depths" {
  description = "The depths of T1 to T4."
  default     = [0, 0.1, 0.2, 0.3]
}

variable "period" {
  description = "The first and last of at least three whole days without gaps."
  default     = ["2024-07-01", "2024-07-04"]
}

variable "diffusivity" {
  description = "The bed's thermal conductivity over its heat capacity."
  default     = 0.0432
}

variable "ratio" {
  description = "The water's heat capacity over the bed's."
  default     = 4.18 / 2.8
}

locals {
  omega   = 2 * pi
  spacing = var.depths[2] - var.depths[0] # between the two sensors that the waves are compared at
  truth   = 0.25                          # of the synthetic record
  end     = "${var.period[1]} 23:00"
}

data "file" "logger" {
  path       = coalesce(var.file, "synthetic_logger.csv")
  columns    = var.columns
  index      = ["time"]
  variables  = ["T1", "T2", "T3", "T4"]
  file_units = { T1 = "degC", T2 = "degC", T3 = "degC", T4 = "degC" }
  period     = var.period
}

data "derive" "record" {
  from      = data.logger
  variables = { first = time, last = time, upper = T1, lower = T3 }
  keep      = ["first", "last", "upper", "lower"]

  aggregate {
    over      = ["time"]
    statistic = { first = "min", last = "max", upper = "mean", lower = "mean" }
  }
}

# The daily wave at two depths. Dates count in seconds. The weights taper the record, so that the weather's slow swings stay out of it.
data "derive" "waves" {
  from = [data.logger, data.record]
  variables = {
    upper_cos = (T1 - upper) * cos(local.omega * time / 86400)
    upper_sin = (T1 - upper) * sin(local.omega * time / 86400)
    lower_cos = (T3 - lower) * cos(local.omega * time / 86400)
    lower_sin = (T3 - lower) * sin(local.omega * time / 86400)
  }

  aggregate {
    over    = ["time"]
    weights = pow(sin(pi * (time - first) / (last - first)), 2)
  }
}

data "derive" "methods" {
  from = data.waves
  variables = {
    # How fast the wave decays and falls behind with depth.
    p = log(hypot(upper_cos, upper_sin) / hypot(lower_cos, lower_sin)) / local.spacing
    s = atan2(upper_cos * lower_sin - upper_sin * lower_cos, upper_cos * lower_cos + upper_sin * lower_sin) / local.spacing

    # The amplitude gives a cubic (Keery et al. 2007), which has one real root.
    c         = pow(local.omega / var.diffusivity, 2) / p
    cardano   = pow(pow(p / 3, 3) + c / 2 + sqrt(c * c / 4 + c * pow(p / 3, 3)), 1 / 3)
    amplitude = var.diffusivity * (cardano + p * p / (9 * cardano) - 5 * p / 3) / var.ratio

    # The phase gives no direction, and noise swamps it when the flux is small.
    phase = sqrt(max(pow(local.omega / s, 2) - pow(2 * var.diffusivity * s, 2), 0)) / var.ratio

    # Together they need no diffusivity, and give it.
    combined    = local.omega * (s * s - p * p) / (s * (p * p + s * s)) / var.ratio
    diffusivity = local.omega * p / (s * (p * p + s * s))

    truth = local.truth
  }
}

metric "relative_l2" "error" {
  for_each  = var.file == null ? ["amplitude", "phase", "combined"] : []
  predicted = data.methods[each.value]
  observed  = data.methods.truth
}

check "recovered" {
  for_each  = metric.error
  condition = each.value.value < 0.05
}

output "flux" {
  value = { amplitude = data.methods.amplitude, phase = data.methods.phase, combined = data.methods.combined }
}

output "diffusivity" {
  value = data.methods.diffusivity
}

plot "series" "logger" {
  data = data.logger
  path = "figures/logger.png"
}

# Least squares through the solver: the outer sensors are the boundaries, and the inner two are fitted.

domain "column" {
  space = { z = [var.depths[0], var.depths[3]] }
  time  = [var.period[0], local.end]
  units = { z = "m", t = "d" }
}

pde "heat" {
  domain     = domain.column
  fields     = ["T"]
  parameters = { flux = unknown(-2, 2), top = data.logger.T1, bottom = data.logger.T4 }
  units      = { T = "degC", top = "degC", bottom = "degC" }
  equations  = [d(T, t) + var.ratio * flux * d(T, z) == var.diffusivity * d(T, z, z)]
  initial    = [T == top + (bottom - top) * (z - var.depths[0]) / (var.depths[3] - var.depths[0])]

  boundary {
    on         = "z_min"
    conditions = [T == top]
  }

  boundary { conditions = [T == bottom] }
}

model "finite_volume" "heat" {
  problem = pde.heat
  grid    = { z = 20 }
  step    = 1 / 48
}

data "grid" "depths" {
  grid = { z = slice(var.depths, 1, 3) }
}

# The first day is left out, while the column forgets its guessed start.
data "derive" "inner" {
  from      = [data.logger, data.depths]
  period    = [timeadd("${var.period[0]}T00:00:00Z", "24h"), local.end]
  variables = { T = z == var.depths[1] ? T2 : T3 }
  keep      = ["T"]
}

calibrate "flux" {
  model     = model.heat
  data      = data.inner
  targets   = ["T"]
  objective = "mse"
}

check "least_squares" {
  for_each  = var.file == null ? ["synthetic"] : []
  condition = abs(calibrate.flux.parameters.flux / local.truth - 1) < 0.02
}

output "least_squares" {
  value = { flux = calibrate.flux.parameters.flux, interval = calibrate.flux.intervals.flux, misfit = sqrt(calibrate.flux.loss) }
}
