# Runs a command-line simulator on a synthetic storm, for three recession times, and compares it with the closed form.

plugin "simulator" {
  source = "."
}

domain "month" {
  time = [1, 30]
}

data "grid" "storm" {
  for_each = { fast = 2, medium = 5, slow = 12 }
  domain   = domain.month
  grid     = { t = 30 }
  variables = {
    rain  = t < 10.5 ? 8 : 0
    exact = 8 * (1 - exp(-min(t, 10) / each.value)) * exp(-max(t - 10, 0) / each.value)
  }
}

model "simulator_program" "reservoir" {
  for_each    = { fast = 2, medium = 5, slow = 12 }
  program     = "reservoir"
  template    = "reservoir.template"
  input_file  = "reservoir.inp"
  output_file = "reservoir.out"
  inputs      = ["rain"]
  outputs     = ["flow"]
  ranges      = { k = [0.5, 50], start = [0, 100] }
  parameters  = { k = each.value, start = 0 }
}

predict "flow" {
  for_each = model.reservoir
  model    = each.value
  data     = data.storm[each.key]
}

metric "max_error" "error" {
  for_each  = predict.flow
  predicted = each.value.flow
  observed  = data.storm[each.key].exact
}

check "exact" {
  for_each  = metric.error
  condition = each.value.value < 1e-9
}

output "error" {
  value = { for name, error in metric.error : name => error.value }
}
