# Decomposes a synthetic field of ten travelling waves and noise.

variable "field" { default = "field.npz" }

domain "square" {
  space = { x = [0, 2 * pi], y = [0, 2 * pi] }
  time  = [0, 10]
}

data "grid" "field" {
  domain = domain.square
  grid   = { t = 300, x = 128, y = 128 }
  variables = {
    u = sum([for k in range(1, 11) : exp(-0.02 * k * t) * sin(k * x + (11 - k) * y - 1.3 * k * t)]) + 0.01 * sin(1e6 * (x + 1) * (y + 2) * (t + 3) * (t + x))
  }
}

export "field" {
  data = data.field
  path = var.field
}

model "dmd" "waves" {
  states = ["u"]
  rank   = 20
}

train "dmd" {
  model = model.waves
  data  = data.field
}

output "leading" {
  value = train.dmd.eigenvalues[0]
}
