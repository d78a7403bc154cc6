# Synthetic data and barely fitted models: the spec that made the store beside it.
data "grid" "series" {
  grid      = { time = range(24) }
  variables = { rain = 1 + sin(time), flow = 1 + 0.4 * sin(time - 1) }
}

model "mlp" "net" {
  inputs  = ["rain"]
  outputs = ["flow"]
  hidden  = [3]
}

model "lstm" "memory" {
  inputs = ["rain"]
  hidden = 4
}

model "system" "bucket" {
  inputs     = ["rain"]
  parameters = { k = unknown(0.1, 0.9) }
  states     = { level = 1 }
  fluxes     = { flow = k * level }
  next       = { level = level + rain - flow }
}

coupling "parallel" "both" {
  part "bucket" { model = model.bucket }
  part "net" { model = model.net }
}

train "fitted" {
  for_each   = { mlp = model.net, lstm = model.memory, system = model.bucket, coupling = coupling.both }
  model      = each.value
  data       = data.series
  targets    = ["flow"]
  validation = 0
  optimizer "adam" { steps = 5 }
}

predict "flow" {
  for_each = train.fitted
  model    = each.value
  data     = data.series
}

metric "rmse" "error" {
  predicted = predict.flow["system"].flow
  observed  = data.series.flow
}

check "sane" { condition = metric.error.value < 10 }

output "error" { value = metric.error.value }
