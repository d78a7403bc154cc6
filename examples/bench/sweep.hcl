# Stages that do next to nothing, so that what is timed is the planning, scheduling and storing of each.

variable "stages" {
  default = 10000
}

locals {
  members = grid({ a = range(var.stages / 200), b = range(100) })
}

data "grid" "line" {
  for_each  = local.members
  grid      = { x = [0, 1, 2] }
  variables = { u = each.value.a * x + each.value.b, v = x }
}

metric "mae" "error" {
  for_each  = local.members
  predicted = data.line[each.key].u
  observed  = data.line[each.key].v
}

output "best" {
  value = argmin(succeeded(metric.error))
}
