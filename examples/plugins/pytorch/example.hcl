# Trains a PyTorch module, by Thalweg's own optimisers, on a synthetic decaying wave.

plugin "torch" {
  source = "."
}

domain "rod" {
  space = { x = [0, 1] }
  time  = [0, 1]
}

data "grid" "wave" {
  for_each  = { known = 16, unseen = 23 }
  domain    = domain.rod
  grid      = { x = each.value, t = each.value }
  variables = { u = sin(pi * x) * exp(-t) }
}

model "torch_module" "network" {
  inputs    = ["x", "t"]
  outputs   = ["u"]
  file      = "network.py"
  build     = "perceptron"
  arguments = { width = 12 }
}

train "network" {
  model   = model.network
  data    = data.wave["known"]
  targets = ["u"]

  optimizer "broyden" {
    steps = 150
  }
}

predict "unseen" {
  model = train.network
  data  = data.wave["unseen"]
}

metric "relative_l2" "error" {
  predicted = predict.unseen.u
  observed  = data.wave["unseen"].u
}

check "fits" {
  condition = metric.error.value < 0.02
}

output "error" {
  value = metric.error.value
}
