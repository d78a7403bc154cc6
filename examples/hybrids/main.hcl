# Physics, learning and three hybrids of them, on synthetic catchments.
# The "true" rivers are HBV's, less a summer withdrawal that no model here is told of.

locals {
  season   = sin(2 * pi * time / 365)
  training = [365, 2189]
  testing  = [2190, 2919]
  inputs   = ["precipitation", "temperature", "pet", "soil_depth"]
  data     = [data.weather, data.sites, data.river]
}

# A sine of a huge argument serves as noise.
data "grid" "weather" {
  grid = { basin = range(6), time = range(2920) }
  variables = {
    precipitation = 30 * pow(max(sin(12.9 * time * time + 78.2 * basin), 0), 8)
    temperature   = 9 + 10 * local.season + 3 * sin(7.1 * time * time + basin)
    pet           = 2 + 1.8 * local.season
  }
}

data "grid" "sites" {
  grid      = { basin = range(6) }
  variables = { soil_depth = 0.5 + 0.3 * basin }
}

model "hbv" "physics" {}

coupling "complex" "truth" {
  outputs = { q = natural.q * (1 - 0.6 * pet * pet / 14.5) }

  part "natural" {
    model = model.physics
    parameters = {
      fc   = 150 * soil_depth, beta = 2, lp = 0.7, gamma = 1, tt = 0, cfmax = 3, cfr = 0.05, cwh = 0.1,
      perc = 1.5, uzl = 20, k0 = 0.3, k1 = 0.1, k2 = 0.03, shape = 2, scale = 0.8,
    }
  }
}

predict "truth" {
  model = coupling.truth
  data  = [data.weather, data.sites]
}

data "derive" "river" {
  from  = predict.truth
  units = { q = "mm/d" }
}

calibrate "physics" {
  model   = model.physics
  data    = local.data
  targets = ["q"]
  per     = "basin"
  period  = local.training
  warmup  = 365
}

model "lstm" "small" {
  for_each = { runoff = [], corrector = ["simulated"] }
  inputs   = concat(local.inputs, each.value)
  outputs  = ["q"]
  hidden   = 24
}

model "mlp" "regional" {
  inputs = ["soil_depth"]
  hidden = [8]
}

model "mlp" "withdrawal" {
  inputs  = ["pet"]
  outputs = ["share"]
  hidden  = [8]
}

coupling "serial" "corrected" {
  part "physics" { model = calibrate.physics }

  part "network" {
    model  = model.small["corrector"]
    inputs = { simulated = physics.q }
  }
}

coupling "parallel" "residual" {
  part "physics" { model = calibrate.physics }
  part "network" { model = model.small["runoff"] }
}

coupling "complex" "embedded" {
  outputs = { q = physics.q * sigmoid(left.share) }

  part "regional" { model = model.regional }
  part "left" { model = model.withdrawal }

  part "physics" {
    model      = model.physics
    parameters = regional
  }
}

train "learned" {
  for_each = { lstm = model.small["runoff"], serial = coupling.corrected, parallel = coupling.residual, complex = coupling.embedded }
  model    = each.value
  data     = local.data
  targets  = ["q"]
  period   = local.training
  warmup   = 365
  loss     = "nse"
}

predict "test" {
  for_each = merge({ physics = calibrate.physics }, train.learned)
  model    = each.value
  data     = local.data
  period   = local.testing
  warmup   = 365
}

metric "nse" "test" {
  for_each  = predict.test
  predicted = each.value.q
  observed  = data.river.q
  over      = ["time"]
}

check "hybrids_help" {
  for_each  = toset(["serial", "parallel", "complex"])
  condition = metric.test[each.key].median > metric.test["physics"].median
}

output "median_nse" {
  value = { for name, nse in metric.test : name => nse.median }
}
