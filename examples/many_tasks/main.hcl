# Four ways to carry what many tasks teach to a new one. A task is the day's wave of temperature in a soil,
# with its own amplitude, hour and damping depth. All data is synthetic.

variable "seed" {
  default = 0
}

variable "new_tasks" {
  default = 10
}

variable "steps" {
  description = "The outer steps of meta-learning. The other two models take five times as many."
  default     = 1500
}

locals {
  steps       = 20
  readings    = 32
  fresh_rates = [0.003, 0.01, 0.03]
  new         = range(var.new_tasks)
}

data "sample" "soils" {
  for_each  = { known = { size = 300, seed = 0 }, new = { size = var.new_tasks, seed = 1 } }
  ranges    = { amplitude = [2, 10], phase = [0, pi], damping = [0.08, 0.2] }
  dimension = "task"
  size      = each.value.size
  seed      = 2 * var.seed + each.value.seed
}

data "grid" "section" {
  grid = { z = range(0, 0.31, 0.025), hour = range(24) }
}

data "derive" "waves" {
  for_each  = data.soils
  from      = [each.value, data.section]
  variables = { swing = amplitude * exp(-z / damping) * sin(2 * pi * hour / 24 - phase - z / damping) }
}

# Meta-learning: first weights that a few steps on a few readings turn into any task.

model "mlp" "wave" {
  inputs  = ["z", "hour"]
  outputs = ["swing"]
  hidden  = [32, 32]
}

train "reptile" {
  model = model.wave
  data  = data.waves["known"]
  tasks = "task"
  seed  = var.seed

  meta "reptile" {
    steps  = local.steps
    points = local.readings
  }

  optimizer "adam" { steps = var.steps }
}

train "maml" {
  model = model.wave
  data  = data.waves["known"]
  tasks = "task"
  seed  = var.seed

  meta "maml" {
    steps  = local.steps
    points = local.readings
  }

  optimizer "adam" { steps = var.steps }
}

data "derive" "task" {
  for_each = local.new
  from     = data.waves["new"]
  select   = { task = each.value }
}

data "sample" "readings" {
  for_each = data.task
  from     = each.value
  size     = local.readings
  seed     = each.key
}

train "adapted" {
  for_each   = merge([for name, fit in { reptile = train.reptile, maml = train.maml } : { for task in local.new : "${name}/${task}" => { model = fit, task = task } }]...)
  model      = each.value.model
  data       = data.readings[each.value.task]
  validation = 0

  optimizer "sgd" { steps = local.steps }
}

# A fresh network gets five times the steps, a better optimiser, and the best of three rates.
train "fresh" {
  for_each   = merge([for rate in local.fresh_rates : { for task in local.new : "fresh_${rate}/${task}" => { rate = rate, task = task } }]...)
  model      = model.wave
  data       = data.readings[each.value.task]
  validation = 0
  seed       = var.seed

  optimizer "adam" {
    steps = 5 * local.steps
    rate  = each.value.rate
  }
}

predict "tuned" {
  for_each = merge(train.adapted, train.fresh)
  model    = each.value
  data     = data.section
}

metric "rmse" "tuned" {
  for_each  = predict.tuned
  predicted = each.value.swing
  observed  = data.task[split("/", each.key)[1]].swing
}

locals {
  tuned = { for name in distinct([for key in keys(predict.tuned) : split("/", key)[0]]) : name => mean([for task in local.new : metric.tuned["${name}/${task}"].value]) }
  fresh = min([for rate in local.fresh_rates : local.tuned["fresh_${rate}"]]...)
}

check "a_fifth_of_the_steps" {
  for_each  = ["reptile", "maml"]
  condition = local.tuned[each.key] <= local.fresh
}

# Without any further training: a hypernetwork is told what the task is, and a neural process sees six readings.

model "hypernetwork" "told" {
  inputs     = ["z", "hour"]
  conditions = ["amplitude", "phase", "damping"]
  outputs    = ["swing"]
}

model "neural_process" "shown" {
  inputs  = ["z", "hour"]
  outputs = ["swing"]
  context = 10
}

train "direct" {
  for_each = { hypernetwork = model.told, neural_process = model.shown }
  model    = each.value
  data     = data.waves["known"]
  tasks    = "task"
  seed     = var.seed

  optimizer "adam" { steps = 5 * var.steps }
}

data "derive" "context" {
  from   = data.waves["new"]
  select = { z = [0.025, 0.125], hour = [0, 6, 15] }
}

predict "direct" {
  for_each = train.direct
  model    = each.value
  data     = data.waves["new"]
  context  = each.key == "neural_process" ? data.context : null
}

metric "relative_l2" "direct" {
  for_each  = predict.direct
  predicted = each.value.swing
  observed  = data.waves["new"].swing
}

check "without_training" {
  for_each  = metric.direct
  condition = each.value.value < 0.15
}

output "rmse_after_tuning" {
  value = local.tuned
}

output "relative_error_without_training" {
  value = { for name, error in metric.direct : name => error.value }
}
