# Four networks with properties built in are fitted to a few synthetic points.
# Each property then holds at random points, most of them far outside that data.

variable "seed" {
  default = 0
}

data "sample" "points" {
  for_each = { near = { size = 60, reach = 1 }, far = { size = 1000, reach = 4 } }
  size     = each.value.size
  ranges   = { x = [-each.value.reach, each.value.reach], y = [-each.value.reach, each.value.reach] }
  seed     = var.seed
}

data "derive" "truth" {
  from      = data.points["near"]
  variables = { rise = tanh(3 * x) * (2 + y), bowl = exp(x - y) + y * y, u = sin(x) * cos(y), v = -cos(x) * sin(y) }
}

model "mlp" "increasing" {
  inputs     = ["x", "y"]
  outputs    = ["rise"]
  hidden     = [8, 8]
  increasing = ["x"]
}

model "mlp" "convex" {
  inputs  = ["x", "y"]
  outputs = ["bowl"]
  hidden  = [8, 8]
  convex  = ["x", "y"]
}

model "mlp" "solenoidal" {
  inputs          = ["x", "y"]
  outputs         = ["u", "v"]
  hidden          = [8, 8]
  divergence_free = { u = "x", v = "y" }
}

model "mlp" "symmetric" {
  inputs     = ["x", "y"]
  outputs    = ["u", "v"]
  hidden     = [8, 8]
  symmetries = [{ x = -x, u = -u }, { y = -y, v = -v }]
}

train "fit" {
  for_each = { increasing = model.increasing, convex = model.convex, solenoidal = model.solenoidal, symmetric = model.symmetric }
  model    = each.value
  data     = data.truth
  seed     = var.seed

  optimizer "broyden" {
    steps = 300
  }
}

# Each coupling runs a network at several places, and gives how far its property is broken.
coupling "complex" "increasing" {
  outputs = { broken = max(here.rise - ahead.rise, 0) }

  part "here" { model = train.fit["increasing"] }

  part "ahead" {
    model  = train.fit["increasing"]
    inputs = { x = x + 0.3 }
  }
}

coupling "complex" "convex" {
  outputs = { broken = max(2 * here.bowl - ahead.bowl - behind.bowl, 0) }

  part "here" { model = train.fit["convex"] }

  part "ahead" {
    model  = train.fit["convex"]
    inputs = { x = x + 0.3, y = y - 0.5 }
  }

  part "behind" {
    model  = train.fit["convex"]
    inputs = { x = x - 0.3, y = y + 0.5 }
  }
}

coupling "complex" "solenoidal" {
  outputs = { broken = (east.u - here.u + north.v - here.v) / 1e-8 }

  part "here" { model = train.fit["solenoidal"] }

  part "east" {
    model  = train.fit["solenoidal"]
    inputs = { x = x + 1e-8 }
  }

  part "north" {
    model  = train.fit["solenoidal"]
    inputs = { y = y + 1e-8 }
  }
}

coupling "complex" "symmetric" {
  outputs = { broken = abs(here.u + mirror.u) + abs(here.v - mirror.v) }

  part "here" { model = train.fit["symmetric"] }

  part "mirror" {
    model  = train.fit["symmetric"]
    inputs = { x = -x }
  }
}

predict "far" {
  for_each = { increasing = coupling.increasing, convex = coupling.convex, solenoidal = coupling.solenoidal, symmetric = coupling.symmetric }
  model    = each.value
  data     = data.points["far"]
}

data "derive" "none" {
  from      = data.points["far"]
  variables = { broken = 0 * x }
}

metric "max_error" "broken" {
  for_each  = predict.far
  predicted = each.value.broken
  observed  = data.none.broken
}

# The divergence is taken by differences, which have errors of their own.
check "holds" {
  for_each  = metric.broken
  condition = each.value.value < (each.key == "solenoidal" ? 1e-5 : 1e-12) && train.fit[each.key].validation_loss < 0.01
}

output "broken" {
  value = { for name, broken in metric.broken : name => broken.value }
}
