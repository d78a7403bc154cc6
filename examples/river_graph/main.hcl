# Tomorrow's flow at seven gauges of a synthetic river. A graph network hears from the gauges upstream;
# the baseline is a network for each gauge, which has the same inputs at that gauge alone.

variable "seed" {
  default = 0
}

locals {
  gauges = range(1, 8)
  inputs = ["q_lag1", "q_lag2", "q_lag3", "rain_lag1", "rain_lag2"]
  train  = ["2001-02-01", "2006-12-31"]
  test   = ["2007-01-01", "2008-12-31"]
}

# Gauges 4 to 7 are the headwaters, 2 and 3 lie below them, and 1 is the outlet.
data "grid" "river" {
  grid      = { gauge = local.gauges }
  variables = { downstream = floor(gauge / 2), length = 90000 + 5000 * gauge, slope = 0.0003, width = 90 / sqrt(gauge), roughness = 0.045 }
}

domain "record" {
  time  = ["2001-01-01", "2008-12-31"]
  units = { t = "d" }
}

data "grid" "days" {
  domain = domain.record
  grid   = { t = 2922 }
}

data "random_field" "weather" {
  grid   = { gauge = local.gauges, time = data.days.time }
  length = { gauge = 0.7, time = 1.5 * 86400 }
  seed   = var.seed
}

data "derive" "rain" {
  from      = data.weather
  variables = { rain = 10 * max(value - 0.3, 0) }
  keep      = ["rain"]
  lag       = { rain = [1, 2, 3] }
}

data "derive" "runoff" {
  from      = data.rain
  variables = { inflow = 5 + 4 * rain_lag1 + 3 * rain_lag2 + rain_lag3 }
  units     = { inflow = "m3/s" }
}

model "muskingum_cunge" "routing" {
  downstream = data.river.downstream
}

predict "flows" {
  model = model.routing
  data  = [data.river, data.runoff]
}

data "derive" "record" {
  from = [predict.flows, data.rain, data.river]
  lag  = { q = [1, 2, 3] }
}

data "derive" "train" {
  from   = data.record
  period = local.train
}

model "graph" "river" {
  inputs     = concat(local.inputs, ["length", "width"])
  outputs    = ["q"]
  downstream = "downstream"
  depth      = 2
}

operator "river" {
  model   = model.river
  data    = data.train
  samples = ["time"]
  seed    = var.seed
}

predict "graph" {
  model  = operator.river
  data   = data.record
  period = local.test
}

data "derive" "gauge" {
  for_each = [1, 2, 3]
  from     = data.record
  select   = { gauge = each.value }
}

model "mlp" "alone" {
  inputs = local.inputs
  hidden = [32, 32]
}

train "alone" {
  for_each = data.gauge
  model    = model.alone
  data     = each.value
  targets  = ["q"]
  period   = local.train
  seed     = var.seed

  optimizer "adam" {
    steps = 1000
  }
}

predict "alone" {
  for_each = data.gauge
  model    = train.alone[each.key]
  data     = each.value
  period   = local.test
}

metric "nse" "alone" {
  for_each  = data.gauge
  predicted = predict.alone[each.key].q
  observed  = each.value.q
}

data "derive" "graph" {
  for_each = [1, 2, 3]
  from     = predict.graph
  select   = { gauge = each.value }
}

metric "nse" "graph" {
  for_each  = data.gauge
  predicted = data.graph[each.key].q
  observed  = each.value.q
}

check "better_downstream" {
  for_each  = data.gauge
  condition = 1 - metric.graph[each.key].value < (1 - metric.alone[each.key].value) / 2
  message   = "the graph should at least halve the squared error"
}

output "nse" {
  value = { for gauge, score in metric.graph : gauge => { graph = score.value, alone = metric.alone[gauge].value } }
}
