# A graph network learns one time step of advection and diffusion on scattered points, and is then rolled out
# for twenty steps from unseen plumes, on points that it has never seen. The data is synthetic: exact Gaussian plumes.

variable "seed" {
  default = 0
}

variable "epochs" {
  default = 36
}

locals {
  cases = { train = { plumes = 40, points = 300, seed = 0 }, test = { plumes = 8, points = 340, seed = 1 } }
}

data "sample" "mesh" {
  for_each  = local.cases
  ranges    = { across = [0, 1], up = [0, 1] }
  method    = "sobol"
  size      = each.value.points
  dimension = "node"
  seed      = each.value.seed
}

data "sample" "plumes" {
  for_each = local.cases
  ranges   = { x0 = [0.25, 0.45], y0 = [0.3, 0.6], age = [1, 2], dx = [0, 1], dy = [0, 1] }
  size     = each.value.plumes
  seed     = each.value.seed
}

data "grid" "times" {
  grid = { t = [for step in range(21) : step / 20] }
}

# Each plume has points of its own, so that the network cannot learn one mesh by heart.
data "derive" "truth" {
  for_each = local.cases
  from     = [data.plumes[each.key], data.times, data.mesh[each.key]]
  variables = {
    x     = (across + dx) % 1
    y     = (up + dy) % 1
    c     = age / (age + t) * exp(-(pow(x - x0 - 0.3 * t, 2) + pow(y - y0 - 0.1 * t, 2)) / (0.02 * (age + t)))
    start = exp(-(pow(x - x0, 2) + pow(y - y0, 2)) / (0.02 * age)) + 0 * t
  }
}

# An output that is also an input is stepped through time from its first value.
model "graph" "transport" {
  inputs    = ["c"]
  outputs   = ["c"]
  positions = ["x", "y"]
  width     = 16
  depth     = 2
}

operator "transport" {
  model  = model.transport
  data   = data.truth["train"]
  batch  = 2
  epochs = var.epochs
  seed   = var.seed
}

predict "rollout" {
  model = operator.transport
  data  = data.truth["test"]
}

metric "relative_l2" "rollout" {
  predicted = predict.rollout.c
  observed  = data.truth["test"].c
}

metric "relative_l2" "standing_still" {
  predicted = data.truth["test"].start
  observed  = data.truth["test"].c
}

check "unseen_mesh" {
  condition = metric.rollout.value < 0.1
}

output "error" {
  value = { rollout = metric.rollout.value, standing_still = metric.standing_still.value }
}
