# Networks learn a pendulum from short synthetic swings, and then run for over a thousand.
# Those that are built to keep an energy do not drift.

variable "seed" {
  default = 0
}

model "system" "truth" {
  inputs     = ["amplitude"]
  start      = 0
  states     = { q = amplitude, p = 0 }
  rates      = { q = p, p = -sin(q) }
  integrator = "symplectic"
  max_step   = 0.05
}

data "grid" "starts" {
  grid = { amplitude = range(0.4, 2.3, 0.25), t = range(0, 8, 0.25) }
}

predict "swings" {
  model = model.truth
  data  = data.starts
}

model "neural_ode" "plain" {
  states = ["q", "p"]
  hidden = [12, 12]
}

model "hamiltonian" "structured" {
  positions = ["q"]
  momenta   = ["p"]
  separable = true
  hidden    = [12]
}

train "fit" {
  for_each = { plain = model.plain, structured = model.structured }
  model    = each.value
  data     = predict.swings
  seed     = var.seed

  optimizer "broyden" {
    steps = 400
  }
}

data "grid" "long" {
  grid      = { t = range(0, 8000, 0.5) }
  variables = { q = 1.5, p = 0 }
}

predict "long" {
  for_each = train.fit
  model    = each.value
  data     = data.long
}

# The drift is how far the true energy of the last tenth of the run lies from its first value.
data "derive" "energy" {
  for_each  = predict.long
  from      = each.value
  period    = [7200, 7999]
  variables = { energy = p * p / 2 - cos(q), first = -cos(1.5) }
}

metric "rmse" "drift" {
  for_each  = data.energy
  predicted = each.value.energy
  observed  = each.value.first
}

check "drifts_less" {
  condition = metric.drift["structured"].value < metric.drift["plain"].value / 100
}

output "drift" {
  value = { for name, drift in metric.drift : name => drift.value }
}

output "loss" {
  value = { for name, fit in train.fit : name => fit.validation_loss }
}
