# One network, fitted and scored on each fold.

variable "network" {}
variable "folds" {}
variable "steps" {}

model "mlp" "rating" {
  inputs     = ["stage"]
  outputs    = ["flow"]
  hidden     = var.network.hidden
  activation = var.network.activation
}

train "fold" {
  for_each = var.folds
  model    = model.rating
  data     = each.value.train
  optimizer "broyden" { steps = var.steps }

  # For apply --executor slurm.
  resources {
    memory = "500 MB"
    time   = "10m"
  }
}

predict "fold" {
  for_each = var.folds
  model    = train.fold[each.key]
  data     = each.value.test
}

metric "rmse" "fold" {
  for_each  = var.folds
  predicted = predict.fold[each.key].flow
  observed  = each.value.test.flow
}

output "rmse" {
  value = mean([for score in metric.fold : score.value])
}
