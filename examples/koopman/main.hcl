# Three ways to a linear model, each checked against a spectrum that is known. All the data is synthetic.

variable "seed" { default = 0 }

# Two damped waves that travel on a ring: exp((-0.1 ± 2i) t) and exp((-0.3 ± 5i) t).
domain "ring" {
  space = { x = [0, 2 * pi] }
  time  = [0, 8]
}

data "grid" "waves" {
  domain    = domain.ring
  grid      = { t = 161, x = 200 }
  variables = { u = exp(-0.1 * t) * sin(x - 2 * t) + exp(-0.3 * t) * cos(3 * x + 5 * t) / 2 }
}

model "dmd" "waves" {
  states = ["u"]
}

train "waves" {
  model  = model.waves
  data   = data.waves
  period = [0, 2]
}

predict "waves" {
  model = train.waves
  data  = data.waves
}

metric "relative_l2" "waves" {
  predicted = predict.waves.u
  observed  = data.waves.u
}

check "wave_spectrum" {
  condition = alltrue([
    for i, want in [[-0.1, 2], [-0.1, 2], [-0.3, 5], [-0.3, 5]] :
    abs(train.waves.eigenvalues[i].growth - want[0]) + abs(2 * pi * abs(train.waves.eigenvalues[i].frequency) - want[1]) < 1e-8
  ])
}

check "wave_forecast" {
  condition = metric.waves.value < 1e-8
}

# A nonlinear system, da/dt = -0.2 a and db/dt = a * a - b, from many first states.
# It is linear in a, b and a * a, with the rates -0.2, -1 and -0.4.
data "grid" "manifold" {
  for_each = { seen = range(-1, 1.01, 0.4), unseen = [-0.9, -0.3, 0.5] }
  grid     = { a0 = each.value, b0 = each.value, t = range(0, 5.01, 0.2) }
  variables = {
    a = a0 * exp(-0.2 * t) + 0 * b0
    b = (b0 - a0 * a0 / 0.6) * exp(-t) + a0 * a0 / 0.6 * exp(-0.4 * t)
  }
}

model "edmd" "manifold" {
  states = ["a", "b"]
  degree = 2
}

model "koopman" "manifold_learned" {
  states = ["a", "b"]
}

train "manifold" {
  for_each = { edmd = model.manifold, autoencoder = model.manifold_learned }
  model    = each.value
  data     = data.manifold["seen"]
  seed     = var.seed
}

predict "manifold" {
  for_each = train.manifold
  model    = each.value
  data     = data.manifold["unseen"]
}

metric "relative_l2" "manifold" {
  for_each  = predict.manifold
  predicted = each.value.b
  observed  = data.manifold["unseen"].b
}

locals {
  rates = { for name, fit in train.manifold : name => fit.eigenvalues[*].growth }
}

check "manifold_spectrum" {
  for_each  = { edmd = 1e-8, autoencoder = 0.001 }
  condition = alltrue([for want in [-0.2, -1] : anytrue([for rate in local.rates[each.key] : abs(rate / want - 1) < each.value])])
}

check "manifold_forecast" {
  for_each  = { edmd = 1e-8, autoencoder = 0.001 }
  condition = metric.manifold[each.key].value < each.value
}

output "rates" {
  value = local.rates
}
