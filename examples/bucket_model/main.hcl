# A bucket model of your own (model.hcl), calibrated on a synthetic catchment and tested on later years.

locals {
  season = -cos(2 * pi * t / 365)
  # A sine of a huge argument serves as noise.
  storm = sin(1e3 * t * t)
}

data "grid" "weather" {
  grid = { t = range(6 * 365) }
  variables = {
    precipitation     = 25 * pow(max(local.storm, 0), 8)
    usual_temperature = 8 + 11 * local.season
    temperature       = 8 + 11 * local.season + 4 * sin(7e2 * t * t)
    usual_pet         = 1.7 + 1.5 * local.season
  }
}

# The built-in HBV, which is another model, stands in for the river.
model "hbv" "river" {
  inputs  = { pet = usual_pet }
  outputs = ["q"]
  parameters = {
    tt   = 0, cfmax = 3.5, cfr = 0.05, cwh = 0.05, fc = 200, beta = 2.5, lp = 0.6, gamma = 1
    perc = 1.5, uzl = 10, k0 = 0.08, k1 = 0.06, k2 = 0.02, shape = 0.5, scale = 0.5
  }
}

predict "river" {
  model = model.river
  data  = data.weather
}

data "derive" "gauge" {
  from      = predict.river
  rename    = { q = "runoff" }
  variables = { q = runoff * 410 / 86.4 }
  keep      = ["q"]
}

calibrate "bucket" {
  model     = model.bucket
  data      = [data.weather, data.gauge]
  targets   = ["q"]
  period    = [365, 4 * 365]
  warmup    = 365
  objective = "nse"
}

predict "later" {
  model  = calibrate.bucket
  data   = data.weather
  period = [4 * 365 + 1, 6 * 365 - 1]
  warmup = 365
}

metric "nse" "later" {
  predicted = predict.later.q
  observed  = data.gauge.q
}

check "fits" {
  condition = metric.later.value > 0.9
}

output "nse" {
  value = metric.later.value
}

output "parameters" {
  value = calibrate.bucket.parameters
}
