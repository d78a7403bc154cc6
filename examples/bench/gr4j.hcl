# The timed calibration: GR4J for each of 16 synthetic basins, on ten years of synthetic weather.

locals {
  basins = 16
  days   = 3650
}

data "grid" "weather" {
  grid = { basin = range(local.basins), time = range(local.days) }
  variables = {
    # Erratic enough to stand in for chance: rain on two days in five, 8 mm on average.
    precipitation = max(0, -8 * log(2.5 * (0.618034 * pow(time + 100 * basin, 2) % 1) + 1e-4))
    pet           = 2 + 1.5 * sin(time / 58.1)
  }
}

model "gr4j" "true" {
  parameters = { x1 = 350, x2 = 0.5, x3 = 90, x4 = 1.7 }
}

predict "true" {
  model = model.true
  data  = data.weather
}

data "derive" "gauged" {
  from      = predict.true
  variables = { gauged = q * (1 + 0.3 * sin(time * time)) }
}

data "derive" "observed" {
  from      = data.gauged.gauged
  variables = { q = gauged }
}

model "gr4j" "free" {}

calibrate "each" {
  model   = model.free
  data    = [data.weather, data.observed.q]
  targets = ["q"]
  per     = "basin"
  warmup  = 365
}

output "model_days" {
  value = calibrate.each.evaluations * local.days
}
