# The relative L2 error of a model's field.

variable "model" {}
variable "reference" {}

variable "field" {
  default = "u"
}

predict "fit" {
  model = var.model
  data  = var.reference
}

metric "relative_l2" "error" {
  predicted = predict.fit[var.field]
  observed  = var.reference[var.field]
}

output "error" {
  value = metric.error.value
}

metric "rmse" "misfit" {
  predicted = predict.fit[var.field]
  observed  = var.reference[var.field]
}

output "misfit" {
  value = metric.misfit.value
}
