# An operator's prediction is where Newton's method starts, for steady flow with a steeply nonlinear conductivity.
# The solver reaches the same answer in fewer iterations. All data is synthetic.

variable "seed" {
  default = 0
}

domain "square" {
  space = { x = [0, 1], y = [0, 1] }
}

data "random_field" "recharge" {
  for_each   = { training = { size = 48, seed = 0 }, unseen = { size = 8, seed = 1 } }
  domain     = domain.square
  grid       = { x = 24, y = 24 }
  covariance = "gaussian"
  length     = 0.25
  variance   = 0.25
  size       = each.value.size
  seed       = 2 * var.seed + each.value.seed
}

pde "flow" {
  domain     = domain.square
  fields     = ["h"]
  parameters = { log_recharge = data.recharge["training"].value }
  equations  = [-div(exp(4 * h) * grad(h)) == 100 * exp(log_recharge)]

  boundary {
    conditions = [h == 0]
  }
}

solver "finite_volume" "cold" {
  for_each   = data.recharge
  problem    = pde.flow
  parameters = { log_recharge = each.value.value }
  grid       = { x = 24, y = 24 }
}

model "fno" "flow" {
  inputs  = ["log_recharge"]
  outputs = ["h"]
  width   = 16
  depth   = 2
  modes   = [6]
}

operator "flow" {
  model  = model.flow
  data   = solver.cold["training"]
  batch  = 4
  epochs = 40
  seed   = var.seed
}

predict "guess" {
  model = operator.flow
  data  = solver.cold["unseen"].log_recharge
}

solver "finite_volume" "warm" {
  problem    = pde.flow
  parameters = { log_recharge = data.recharge["unseen"].value }
  grid       = { x = 24, y = 24 }
  guess      = { h = predict.guess.h }
}

metric "max_error" "difference" {
  predicted = solver.warm.h
  observed  = solver.cold["unseen"].h
}

check "same_answer" {
  condition = metric.difference.value < 1e-8
}

check "fewer_iterations" {
  condition = solver.warm.iterations < 0.75 * solver.cold["unseen"].iterations
}

output "iterations" {
  value = { cold = solver.cold["unseen"].iterations, warm = solver.warm.iterations }
}
