# Recovers a viscosity and a speed from 200 synthetic measurements, by training through the solver.

domain "ring" {
  space    = { x = [0, 1] }
  time     = [0, 0.5]
  periodic = ["x"]
}

pde "burgers" {
  domain     = domain.ring
  fields     = ["u"]
  parameters = { viscosity = unknown(1e-3, 1), speed = unknown(0, 3) }
  equations  = [d(u, t) + speed * u * d(u, x) == viscosity * d(u, x, x)]
  initial    = [u == 0.2 + sin(2 * pi * x)]
}

solver "spectral" "truth" {
  problem    = pde.burgers
  parameters = { viscosity = 0.05, speed = 0.8 }
  grid       = { x = 256, t = 11 }
}

data "sample" "measurements" {
  from = solver.truth
  over = ["x", "t"]
  size = 200
}

model "spectral" "burgers" {
  problem = pde.burgers
  grid    = { x = 96 }
}

train "fit" {
  model = model.burgers
  data  = data.measurements
}

check "recovered" {
  condition = abs(train.fit.parameters.viscosity / 0.05 - 1) < 1e-3 && abs(train.fit.parameters.speed / 0.8 - 1) < 1e-3
}

output "parameters" {
  value = train.fit.parameters
}
