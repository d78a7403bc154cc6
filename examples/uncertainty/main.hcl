# Intervals for daily flows in real catchments, by several methods, scored on years that none of them has seen.
#   thalweg apply examples/uncertainty --var catchments=/path/to/camels_fr

variable "catchments" {
  description = "A folder of CAMELS-FR catchments, with catchments.csv and a file for each in timeseries/."
  type        = string
}

variable "seed" {
  default = 0
}

variable "members" {
  default = 3
}

variable "hidden" {
  default = 32
}

variable "steps" {
  default = 1000
}

locals {
  training = ["2000-01-01", "2008-12-31"]
  held_out = ["2009-01-01", "2011-12-31"]
  testing  = ["2012-01-01", "2018-12-31"]
  data     = [data.series, data.sites]
}

data "file" "series" {
  path   = "${var.catchments}/timeseries/{basin}.csv"
  rename = { Date = "time", Ptot = "precipitation", Temp = "temperature", Evap = "pet", Qmmd = "q" }
  units  = { precipitation = "mm/d", temperature = "degC", pet = "mm/d", q = "mm/d" }
}

data "file" "sites" {
  path   = "${var.catchments}/catchments.csv"
  index  = ["code"]
  rename = { code = "basin" }
}

model "gr4j" "physics" {}

calibrate "physics" {
  model     = model.physics
  data      = local.data
  targets   = ["q"]
  per       = "basin"
  period    = local.training
  warmup    = 365
  objective = "nse"
  seed      = var.seed
}

# Networks that learn a distribution. The mixture is trained from several seeds, to make an ensemble.

model "lstm" "runoff" {
  for_each = ["quantile", "laplace"]
  inputs   = ["precipitation", "temperature", "pet", "lon", "lat", "area_km2"]
  outputs  = ["q"]
  hidden   = var.hidden
  dropout  = 0.1
  head     = each.key
}

train "network" {
  for_each = merge({ quantile = { head = "quantile", member = 0 } }, { for i in range(var.members) : "laplace${i}" => { head = "laplace", member = i } })
  model    = model.runoff[each.value.head]
  data     = local.data
  period   = local.training
  warmup   = 365
  loss     = "nse"
  seed     = var.seed * var.members + each.value.member

  optimizer "adam" {
    steps      = var.steps
    rate       = 0.02
    final_rate = 0.001
  }
}

model "ensemble" "mixtures" {
  members = [for i in range(var.members) : train.network["laplace${i}"]]
}

# Conformal intervals take their width from the errors in the held-out years, basin by basin.

model "conformal" "around" {
  for_each = { gr4j = calibrate.physics, quantile = train.network["quantile"], ensemble = model.mixtures }
  model    = each.value
  per      = "basin"
}

train "conformal" {
  for_each = model.around
  model    = each.value
  data     = local.data
  targets  = ["q"]
  period   = local.held_out
  warmup   = 365
}

predict "unaided" {
  for_each = merge(
    { quantile = train.network["quantile"], mixture = train.network["laplace0"], ensemble = model.mixtures },
    { for name, fit in train.conformal : "conformal_${name}" => fit },
  )
  model     = each.value
  data      = local.data
  period    = local.testing
  warmup    = 365
  interval  = 0.9
  quantiles = 30
}

# Where the gauge goes on reporting, each day's flow corrects the next day's interval.
predict "adapted" {
  model     = train.conformal["gr4j"]
  data      = local.data
  period    = local.testing
  warmup    = 365
  interval  = 0.9
  quantiles = 30

  adapt { observed = data.series }
}

locals {
  predictions = merge(predict.unaided, { adapted_gr4j = predict.adapted })
}

metric "coverage" "covered" {
  for_each  = local.predictions
  predicted = each.value.q
  observed  = data.series.q
  over      = ["time"]
}

metric "width" "width" {
  for_each  = local.predictions
  predicted = each.value.q
  observed  = data.series.q
}

metric "crps" "crps" {
  for_each  = local.predictions
  predicted = each.value.q
  observed  = data.series.q
}

# The other methods are scored for comparison. They cover less than 85% with some seeds, or with all.
check "coverage" {
  for_each  = ["ensemble", "conformal_ensemble", "adapted_gr4j"]
  condition = abs(metric.covered[each.key].value - 0.9) <= 0.05
  message   = "90% intervals must cover 85 to 95% of the flows"
}

check "every_basin" {
  condition = alltrue([for share in values(metric.covered["adapted_gr4j"].values) : abs(share - 0.9) <= 0.05])
  message   = "adapted intervals must do so in each basin"
}

output "scores" {
  value = { for name, covered in metric.covered : name => {
    coverage    = covered.value
    worst_basin = min(values(covered.values)...)
    width       = metric.width[name].value
    crps        = metric.crps[name].value
  } }
}

plot "hydrograph" "band" {
  predicted = predict.unaided["conformal_ensemble"].q
  observed  = data.series.q
  rain      = data.series.precipitation
  select    = { basin = slice(keys(metric.covered["ensemble"].values), 0, 2) }
  period    = ["2016-10-01", "2018-09-30"]
  path      = "figures/band.png"
}
