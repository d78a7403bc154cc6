# An operator's prediction is where Newton's method starts, for steady diffusion with a steeply nonlinear sink.
# The solver reaches the same answer in fewer iterations. All data is synthetic.

variable "seed" {
  default = 0
}

domain "square" {
  space = { x = [0, 1], y = [0, 1] }
}

data "random_field" "source" {
  for_each   = { training = { size = 48, seed = 0 }, unseen = { size = 8, seed = 1 } }
  domain     = domain.square
  grid       = { x = 24, y = 24 }
  covariance = "gaussian"
  length     = 0.25
  variance   = 0.25
  size       = each.value.size
  seed       = 2 * var.seed + each.value.seed
}

pde "sink" {
  domain     = domain.square
  fields     = ["h"]
  parameters = { log_source = data.source["training"].value }
  equations  = [-laplacian(h) + 5 * sinh(h) == 400 * exp(log_source)]

  boundary {
    conditions = [h == 0]
  }
}

solver "finite_volume" "cold" {
  for_each   = data.source
  problem    = pde.sink
  parameters = { log_source = each.value.value }
  grid       = { x = 24, y = 24 }
}

model "fno" "sink" {
  inputs  = ["log_source"]
  outputs = ["h"]
  width   = 16
  depth   = 2
  modes   = [6]
}

operator "sink" {
  model  = model.sink
  data   = solver.cold["training"]
  batch  = 4
  epochs = 40
  seed   = var.seed
}

predict "guess" {
  model = operator.sink
  data  = solver.cold["unseen"].log_source
}

solver "finite_volume" "warm" {
  problem    = pde.sink
  parameters = { log_source = data.source["unseen"].value }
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
