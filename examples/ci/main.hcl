# A small experiment for the pipelines beside it to review: a network fitted to a synthetic recession curve.
variable "steps" { default = 2000 }

data "grid" "recession" {
  grid      = { day = range(100) }
  variables = { flow = 8 * exp(-day / 30) }
}

model "mlp" "net" {
  inputs  = ["day"]
  outputs = ["flow"]
  hidden  = [16, 16]
}

train "fitted" {
  model = model.net
  data  = data.recession
  optimizer "adam" { steps = var.steps }
}

predict "flow" {
  model = train.fitted
  data  = data.recession
}

metric "rmse" "error" {
  predicted = predict.flow.flow
  observed  = data.recession.flow
}

check "no_worse" {
  baseline  = "main"
  condition = metric.error.value <= 1.05 * baseline.metric.error.value
  message   = "The error is more than 5% above that of the main branch."
}

output "error" { value = metric.error.value }
