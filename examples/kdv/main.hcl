# Two solitons of the Korteweg-de Vries equation pass through each other.
# The spectral solver is scored against Hirota's closed form.

domain "ring" {
  space    = { x = [-40, 40] }
  time     = [-6, 6]
  periodic = ["x"]
}

locals {
  fast = exp(1.5 * x - pow(1.5, 3) * t)
  slow = exp(x - t)
  tau  = 1 + local.fast + local.slow + local.fast * local.slow / 25
  u    = 2 * d(log(local.tau), x, x)
}

pde "kdv" {
  domain    = domain.ring
  fields    = ["u"]
  equations = [d(u, t) + 6 * u * d(u, x) + d(u, x, x, x) == 0]
  initial   = [u == local.u]
  derived   = { mass = integral(u) }
}

solver "spectral" "kdv" {
  problem = pde.kdv
  grid    = { x = 384, t = 61 }
}

data "grid" "exact" {
  domain    = domain.ring
  grid      = { x = 501, t = 61 }
  variables = { u = local.u }
}

predict "on_exact" {
  model = solver.kdv
  data  = data.exact
}

metric "relative_l2" "error" {
  predicted = predict.on_exact.u
  observed  = data.exact.u
}

check "accurate" {
  condition = metric.error.value < 1e-5
}

output "error" {
  value = metric.error.value
}
