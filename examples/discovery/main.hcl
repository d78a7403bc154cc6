# Finds Lorenz's equations in a synthetic record with 5% noise, and runs what it found.

variable "noise" { default = 0.05 }
variable "seed" { default = 0 }

locals {
  law = {
    x = { x = -10, y = 10 }
    y = { x = 28, y = -1, "x * z" = -1 }
    z = { z = -8 / 3, "x * y" = 1 }
  }
  spread = { x = 7.9, y = 9, z = 8.6 }
}

model "system" "lorenz" {
  states    = { x = -8, y = 7, z = 27 }
  rates     = { x = 10 * (y - x), y = x * (28 - z) - y, z = x * y - 8 / 3 * z }
  tolerance = 1e-10
}

domain "record" { time = [0, 100] }

data "grid" "times" {
  domain = domain.record
  grid   = { t = 20001 }
}

predict "truth" {
  model = model.lorenz
  data  = data.times
}

data "random_field" "white" {
  for_each = { x = 0, y = 1, z = 2 }
  grid     = { t = data.times.t }
  length   = 1e-6
  variance = pow(var.noise * local.spread[each.key], 2)
  seed     = 3 * var.seed + each.value
}

data "derive" "noise" {
  for_each  = data.white
  from      = each.value
  variables = { "error_${each.key}" = value }
}

data "derive" "measured" {
  from      = [predict.truth, data.noise["x"].error_x, data.noise["y"].error_y, data.noise["z"].error_z]
  variables = { x = x + error_x, y = y + error_y, z = z + error_z }
}

discover "law" {
  data    = data.measured
  targets = ["x", "y", "z"]
}

check "right_terms" {
  for_each  = local.law
  condition = keys(discover.law.coefficients[each.key]) == keys(each.value)
}

check "within_five_percent" {
  for_each  = local.law
  condition = alltrue([for term, value in each.value : abs(lookup(discover.law.coefficients[each.key], term, 0) / value - 1) < 0.05])
}

# The result is a model. It follows the truth from an exact state until chaos parts them.
predict "found" {
  model   = discover.law
  data    = data.times
  period  = [50, 50.5]
  restart = predict.truth
}

metric "relative_l2" "forecast" {
  predicted = predict.found.z
  observed  = predict.truth.z
}

check "forecasts" {
  condition = metric.forecast.value < 0.05
}

output "block" {
  value = discover.law.block
}
