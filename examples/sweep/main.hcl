# Chooses a network for a synthetic rating curve by cross-validation, then fits the winner to the whole record.

variable "steps" {
  default = 300
}

locals {
  trials = grid({
    hidden     = [[2], [8, 8]]
    activation = ["relu", "tanh"]
  })
  scores = { for key, trial in succeeded(module.trial) : key => trial.rmse }
  best   = local.trials[argmin(local.scores)]
}

data "grid" "gauge" {
  grid = { t = range(400) }
  variables = {
    stage = 1.5 + sin(t / 9)
    # A sine of a huge argument serves as noise.
    flow = 4 * pow(1.2 + sin(t / 9), 1.7) + 0.1 * sin(1e3 * t * t)
  }
}

data "split" "fold" {
  for_each = range(3)
  from     = data.gauge
  folds    = 3
  fold     = each.value
  forward  = true
}

module "trial" {
  for_each = local.trials
  source   = "./trial"
  network  = each.value
  folds    = data.fold
  steps    = var.steps
}

data "gather" "scores" {
  rows      = { for key, rmse in local.scores : key => merge(local.trials[key], { rmse = rmse }) }
  dimension = "trial"
}

export "scores" {
  data = data.scores
  path = "scores.csv"
}

model "mlp" "best" {
  inputs     = ["stage"]
  outputs    = ["flow"]
  hidden     = local.best.hidden
  activation = local.best.activation
}

train "best" {
  model = model.best
  data  = data.gauge
  optimizer "broyden" { steps = var.steps }
}

check "down_to_the_noise" {
  condition = min(local.scores) < 0.08
}

output "best" {
  value = local.best
}
