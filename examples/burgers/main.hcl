# Viscous Burgers: a sine wave steepens into a front. A PINN with every setting at
# its default is scored against the exact Cole-Hopf solution.

variable "seed" {
  default = 0
}

locals {
  nu = 0.01 / pi
}

domain "rod" {
  space = { x = [-1, 1] }
  time  = [0, 1]
}

pde "burgers" {
  domain    = domain.rod
  fields    = ["u"]
  equations = [d(u, t) + u * d(u, x) == local.nu * d(u, x, x)]
  initial   = [u == -sin(pi * x)]

  boundary {
    conditions = [u == 0]
  }
}

pinn "burgers" {
  problem = pde.burgers
  seed    = var.seed
}

# The exact solution is a weighted mean of the initial wave, here by the trapezoidal rule.
locals {
  nodes   = range(-10, 10.1, 0.2)
  origins = [for z in local.nodes : x - z * sqrt(4 * local.nu * t)]
  weights = [for i, z in local.nodes : exp(-z * z - cos(pi * local.origins[i]) / (2 * pi * local.nu))]
}

data "grid" "exact" {
  domain    = domain.rod
  grid      = { x = 256, t = 101 }
  variables = { u = -dot(local.weights, sin(pi * local.origins)) / sum(local.weights) }
}

predict "burgers" {
  model = pinn.burgers
  data  = data.exact
}

metric "relative_l2" "error" {
  predicted = predict.burgers.u
  observed  = data.exact.u
}

check "accurate" {
  condition = metric.error.value < 1e-5
}

output "error" {
  value = metric.error.value
}

plot "field" "solution" {
  data     = predict.burgers.u
  observed = data.exact.u
  path     = "figures/solution.png"
}

plot "loss" "training" {
  fits = pinn.burgers
  path = "figures/loss.png"
}
