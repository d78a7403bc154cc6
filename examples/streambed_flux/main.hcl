# Seepage from a profile of temperatures. The logger's file is synthetic: Stallman's solution for a
# daily and a half-daily wave under a downward flux of 0.25 m/d, with noise of 0.02 degrees.

# Metres and days. Fluxes are positive downward.
locals {
  diffusivity = 0.0432
  ratio       = 4.18 / 2.8 # the water's heat capacity over the bed's
  omega       = 2 * pi
  spacing     = 0.2 # between the two sensors that the waves are compared at
  truth       = 0.25
}

data "file" "logger" {
  path = "synthetic_logger.csv"
}

# The daily wave at two depths, over a whole number of days. Dates count in seconds.
data "derive" "waves" {
  from = data.logger
  variables = {
    upper_cos = T_0cm * cos(local.omega * time / 86400)
    upper_sin = T_0cm * sin(local.omega * time / 86400)
    lower_cos = T_20cm * cos(local.omega * time / 86400)
    lower_sin = T_20cm * sin(local.omega * time / 86400)
  }

  aggregate {
    over = ["time"]
  }
}

data "derive" "methods" {
  from = data.waves
  variables = {
    # How fast the wave decays and falls behind with depth.
    p = log(hypot(upper_cos, upper_sin) / hypot(lower_cos, lower_sin)) / local.spacing
    s = atan2(upper_cos * lower_sin - upper_sin * lower_cos, upper_cos * lower_cos + upper_sin * lower_sin) / local.spacing

    # The amplitude gives a cubic (Keery et al. 2007), which has one real root.
    c         = pow(local.omega / local.diffusivity, 2) / p
    cardano   = pow(pow(p / 3, 3) + c / 2 + sqrt(c * c / 4 + c * pow(p / 3, 3)), 1 / 3)
    amplitude = local.diffusivity * (cardano + p * p / (9 * cardano) - 5 * p / 3) / local.ratio

    # The phase gives no direction, and noise swamps it when the flux is small.
    phase = sqrt(max(pow(local.omega / s, 2) - pow(2 * local.diffusivity * s, 2), 0)) / local.ratio

    # Together they need no diffusivity, and give it.
    combined    = local.omega * (s * s - p * p) / (s * (p * p + s * s)) / local.ratio
    diffusivity = local.omega * p / (s * (p * p + s * s))

    truth = local.truth
  }
}

metric "relative_l2" "error" {
  for_each  = ["amplitude", "phase", "combined"]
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
  space = { z = [0, 0.3] }
  time  = ["2024-07-01", "2024-07-04 23:30"]
  units = { z = "m", t = "d" }
}

pde "heat" {
  domain     = domain.column
  fields     = ["T"]
  parameters = { flux = unknown(-2, 2), top = data.logger.T_0cm, bottom = data.logger.T_30cm }
  units      = { T = "degC", top = "degC", bottom = "degC" }
  equations  = [d(T, t) + local.ratio * flux * d(T, z) == local.diffusivity * d(T, z, z)]
  initial    = [T == top + (bottom - top) * z / 0.3]

  boundary {
    on         = "z_min"
    conditions = [T == top]
  }

  boundary { conditions = [T == bottom] }
}

model "finite_volume" "heat" {
  problem = pde.heat
  grid    = { z = 30 }
}

data "grid" "depths" {
  grid = { z = [0.1, 0.2] }
}

# The first day is left out, while the column forgets its guessed start.
data "derive" "inner" {
  from      = [data.logger, data.depths]
  period    = ["2024-07-02", "2024-07-04"]
  variables = { T = z < 0.15 ? T_10cm : T_20cm }
  keep      = ["T"]
}

calibrate "flux" {
  model     = model.heat
  data      = data.inner
  targets   = ["T"]
  objective = "mse"
  method    = "least_squares"
}

check "least_squares" {
  condition = abs(calibrate.flux.parameters.flux / local.truth - 1) < 0.02
}

output "least_squares" {
  value = { flux = calibrate.flux.parameters.flux, interval = calibrate.flux.intervals.flux }
}
