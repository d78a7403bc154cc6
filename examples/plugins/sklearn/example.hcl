# Three of scikit-learn's regressors, served by one process, on a synthetic surface.

plugin "sklearn" {
  source = "."
}

domain "square" {
  space = { x = [0, 1], y = [0, 1] }
}

data "grid" "surface" {
  for_each  = { known = 16, unseen = 23 }
  domain    = domain.square
  grid      = { x = each.value, y = each.value }
  variables = { height = 100 + 20 * sin(3 * x) * cos(2 * y) }
  units     = { height = "m" }
}

model "sklearn_regressor" "fit" {
  for_each = {
    RandomForestRegressor    = { n_estimators = 30 }
    SVR                      = { C = 10, epsilon = 0.01 }
    GaussianProcessRegressor = { alpha = 1e-8 }
  }
  inputs    = ["x", "y"]
  outputs   = ["height"]
  estimator = each.key
  options   = each.value
}

train "fit" {
  for_each = model.fit
  model    = each.value
  data     = data.surface["known"]
  targets  = ["height"]
}

predict "unseen" {
  for_each = train.fit
  model    = each.value
  data     = data.surface["unseen"]
}

metric "r2" "skill" {
  for_each  = predict.unseen
  predicted = each.value.height
  observed  = data.surface["unseen"].height
}

check "skilful" {
  for_each  = metric.skill
  condition = each.value.value > 0.97
}

output "r2" {
  value = { for name, skill in metric.skill : name => skill.value }
}
