# An operator learnt from its equation alone: from a synthetic conductivity to the head under uniform recharge.
# The solver only scores it, on unseen fields.

domain "aquifer" {
  space = { x = [0, 2000], y = [0, 1000] }
}

locals {
  grid = { x = 24, y = 12 }
}

data "random_field" "log_k" {
  for_each   = { train = { size = 400, seed = 0 }, test = { size = 20, seed = 1 } }
  domain     = domain.aquifer
  grid       = local.grid
  covariance = "gaussian"
  length     = 400
  variance   = 0.5
  size       = each.value.size
  seed       = each.value.seed
}

pde "flow" {
  domain     = domain.aquifer
  fields     = ["head"]
  parameters = { value = data.log_k["test"].value }
  equations  = [-div(100 * exp(value) * grad(head)) == 0.001]

  boundary {
    on         = ["x_min", "x_max"]
    conditions = [head == 0]
  }

  boundary {
    conditions = [dn(head) == 0]
  }
}

model "fno" "flow" {
  inputs  = ["value"]
  outputs = ["head"]
  width   = 16
  depth   = 3
}

# The input `value` takes the place of the parameter of that name. The data has no heads.
operator "flow" {
  model   = model.flow
  problem = pde.flow
  data    = data.log_k["train"]
  batch   = 8
  epochs  = 20
}

solver "finite_volume" "flow" {
  problem = pde.flow
  grid    = local.grid
}

predict "test" {
  model = operator.flow
  data  = data.log_k["test"]
}

metric "relative_l2" "test" {
  predicted = predict.test.head
  observed  = solver.flow.head
  over      = ["x", "y"]
}

check "accurate" {
  condition = metric.test.mean < 0.05
}

output "error" {
  value = metric.test.mean
}
