# Drawdown around a well in a confined aquifer, in metres and days, against Theis's solution.

locals {
  transmissivity = 200 # m2/d
  storativity    = 2e-3
  pumping        = 1000 # m3/d
}

domain "aquifer" {
  space = { x = [-2000, 2000], y = [-2000, 2000] }
  time  = [0, 2]
  units = { x = "m", y = "m", t = "d" }
}

pde "drawdown" {
  domain    = domain.aquifer
  fields    = ["s"]
  units     = { s = "m" }
  equations = [local.storativity * d(s, t) == local.transmissivity * laplacian(s) + local.pumping * delta(x, y)]
  initial   = [s == 0]

  boundary {
    conditions = [s == 0]
  }
}

solver "finite_volume" "drawdown" {
  problem = pde.drawdown
  grid    = { x = 201, y = 201, t = [0.25, 0.5, 1, 2] }
}

# The well function is the integral of exp(-u e^w) over w from 0 on, here by the midpoint rule.
locals {
  u             = (x * x + y * y) * local.storativity / (4 * local.transmissivity * t)
  well_function = 0.01 * sum([for w in range(0.005, 8, 0.01) : exp(-local.u * exp(w))])
}

data "grid" "piezometers" {
  domain    = domain.aquifer
  grid      = { x = [100, 200, 400], y = [0, 150, 300], t = solver.drawdown.t }
  variables = { s = local.pumping / (4 * pi * local.transmissivity) * local.well_function }
  units     = { s = "m" }
}

predict "piezometers" {
  model = solver.drawdown
  data  = data.piezometers
}

metric "relative_l2" "error" {
  predicted = predict.piezometers.s
  observed  = data.piezometers.s
}

check "matches_theis" {
  condition = metric.error.value < 0.005
}

output "error" {
  value = metric.error.value
}
