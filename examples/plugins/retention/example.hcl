# Fits a Go model by gradients to a synthetic retention curve. The suction is in cm, and the model takes m.

plugin "soil" {
  source = "."
}

domain "suctions" {
  space = { suction = [0, 500] }
  units = { suction = "cm" }
}

data "grid" "loam" {
  domain    = domain.suctions
  grid      = { suction = 101 }
  variables = { theta = 0.08 + 0.35 * pow(1 + pow(0.036 * suction, 1.6), 1 / 1.6 - 1) }
}

model "soil_van_genuchten" "known" {
  parameters = { theta_r = 0.08, theta_s = 0.43, alpha = 3.6, n = 1.6 }
}

model "soil_van_genuchten" "unknown" {}

train "fitted" {
  model   = model.unknown
  data    = data.loam
  targets = ["theta"]
}

predict "curve" {
  for_each = { known = model.known, fitted = train.fitted }
  model    = each.value
  data     = data.loam
}

metric "max_error" "error" {
  for_each  = predict.curve
  predicted = each.value.theta
  observed  = data.loam.theta
}

check "agrees" {
  condition = metric.error["known"].value < 1e-12 && metric.error["fitted"].value < 1e-3
}

output "error" {
  value = { for name, error in metric.error : name => error.value }
}
