# A pendulum's unknown drag is learned from one noisy, irregular, synthetic record.
# The model then predicts a far wider swing, which a black box cannot.

variable "seed" {
  default = 0
}

model "system" "truth" {
  inputs = ["first_angle", "first_speed"]
  start  = 0
  states = { angle = first_angle, speed = first_speed }
  fluxes = { drag = 0.08 * speed * abs(speed) + 0.1 * tanh(3 * speed) }
  rates  = { angle = speed, speed = -4 * sin(angle) - drag }
}

domain "record" {
  time = [0, 12]
}

data "grid" "start" {
  for_each  = { pushed = [0, 3.4], dropped = [2.6, 0] }
  domain    = domain.record
  grid      = { t = 601 }
  variables = { first_angle = each.value[0], first_speed = each.value[1] }
}

predict "truth" {
  for_each = data.start
  model    = model.truth
  data     = each.value
}

data "random_field" "random" {
  for_each = { angle = 0, speed = 1 }
  grid     = { t = data.start["pushed"].t }
  length   = 1e-4
  seed     = 2 * var.seed + each.value
}

data "derive" "noise" {
  for_each = data.random
  from     = each.value
  rename   = { value = "${each.key}_noise" }
}

data "derive" "measured" {
  from      = [predict.truth["pushed"], data.noise["angle"], data.noise["speed"]]
  rename    = { angle = "true_angle", speed = "true_speed" }
  variables = { angle = true_angle + 0.005 * angle_noise, speed = true_speed + 0.005 * speed_noise }
  keep      = ["angle", "speed"]
}

data "sample" "record" {
  from = data.measured
  over = ["t"]
  size = 400
  seed = var.seed
}

model "mlp" "drag" {
  inputs = ["speed"]
  hidden = [8]
}

# `angle = angle` starts the state from the data, and `train` then uses multiple shooting.
model "system" "hybrid" {
  parameters = { gravity = unknown(1, 10), drag = model.drag }
  states     = { angle = angle, speed = speed }
  rates      = { angle = speed, speed = -gravity * sin(angle) - drag }
  outputs    = ["angle", "speed", "drag"]
}

model "neural_ode" "black_box" {
  states = ["angle", "speed"]
  hidden = [16, 16]
}

train "fit" {
  for_each = { hybrid = model.hybrid, black_box = model.black_box }
  model    = each.value
  data     = data.record
  targets  = ["angle", "speed"]
  seed     = var.seed
}

predict "dropped" {
  for_each = train.fit
  model    = each.value
  data     = predict.truth["dropped"]
}

metric "relative_l2" "angle" {
  for_each  = predict.dropped
  predicted = each.value.angle
  observed  = predict.truth["dropped"].angle
}

metric "relative_l2" "drag" {
  predicted = predict.dropped["hybrid"].drag
  observed  = predict.truth["dropped"].drag
}

check "recovered" {
  condition = metric.drag.value < 0.1 && abs(train.fit["hybrid"].parameters.gravity / 4 - 1) < 0.01
}

check "extrapolates" {
  condition = metric.angle["hybrid"].value < metric.angle["black_box"].value / 5
}

output "errors" {
  value = { drag = metric.drag.value, hybrid = metric.angle["hybrid"].value, black_box = metric.angle["black_box"].value }
}
