# A multi-fidelity surrogate of VIC, after Gu et al. (2025), on a synthetic basin (basin.hcl). VIC is calibrated at
# four resolutions. Each coarse run's daily runoff is upgraded to the fine grid by each of four regressors, and then routed.

variable "years" {
  description = "The length of the record. The last three years are the test."
  default     = 19
}

variable "width" {
  description = "The basin's length in degrees, a multiple of 3. It is 3 degrees across, so 9 gives 432 fine cells."
  default     = 9
}

variable "evaluations" {
  description = "How many sets of parameters each calibration may try."
  default     = 160
}

variable "sources" {
  description = "The coarse run's fields that a surrogate reads. It has no memory, so the stores tell it of the past."
  default     = ["runoff", "evaporation", "moisture2", "moisture3", "swe"]
}

locals {
  training = ["2000-07-01", "${local.last - 3}-12-31"]
  test     = ["${local.last - 2}-01-01", "${local.last}-12-31"]
  coarse   = ["half", "three_quarters", "coarsest"]
}

# Calibration against the gauge, for high and low flows at once.

model "vic" "free" {
  tiles   = 2
  inputs  = local.uniform
  outputs = ["runoff"]
  parameters = {
    b      = unknown(0.01, 0.4), ds = unknown(0.01, 0.4), dsmax = unknown(1, 30), ws = unknown(0.4, 1)
    depth2 = unknown(0.1, 1.5), depth3 = unknown(0.1, 1.5)
  }
}

coupling "serial" "routed" {
  for_each = model.river

  part "land" { model = model.free }
  part "river" {
    model  = each.value
    inputs = { runoff = land.runoff }
  }
}

data "derive" "target" {
  for_each  = data.directions
  from      = [data.gauge, each.value]
  period    = ["2000-01-01", "2001-12-31"]
  variables = { q = local.outlet[each.key] ? flow : 0 }
  keep      = ["q"]
  units     = { q = "m3/s" }
}

calibrate "vic" {
  for_each    = coupling.routed
  model       = each.value
  data        = [data.inputs[each.key], data.target[each.key]]
  weights     = local.outlet[each.key]
  period      = ["2001-01-01", "2001-12-31"]
  warmup      = 366
  objective   = ["nse", "log_nse"]
  method      = "epsilon_nsga2"
  evaluations = var.evaluations
}

model "vic" "calibrated" {
  for_each   = local.sizes
  tiles      = 2
  inputs     = local.uniform
  outputs    = each.key == "fine" ? ["runoff"] : distinct(concat(["runoff"], var.sources))
  parameters = { for name, value in calibrate.vic[each.key].parameters : trimprefix(name, "land.") => value }
}

predict "runoff" {
  for_each = data.inputs
  model    = model.calibrated[each.key]
  data     = each.value
}

# The surrogates, with the paper's regressors.

model "gaussian_process" "process" {}
model "svr" "machine" { kernel = "linear" }
model "random_forest" "forest" { features = 1 / 3 }
model "mlp" "network" { hidden = [25] }

locals {
  regressors = { gaussian_process = model.process, svr = model.machine, random_forest = model.forest, mlp = model.network }
  upgrades   = merge([for grid in local.coarse : { for name, model in local.regressors : "${grid}/${name}" => { grid = grid, model = model } }]...)
}

surrogate "upgrade" {
  for_each    = local.upgrades
  from        = [for name in var.sources : predict.runoff[each.value.grid][name]]
  to          = predict.runoff["fine"].runoff
  model       = each.value.model
  period      = local.training
  modes       = 0.98
  input_modes = 4
  floor       = 0
}

# A month before the test fills the channels.
predict "upgraded" {
  for_each = local.upgrades
  model    = surrogate.upgrade[each.key]
  data     = predict.runoff[each.value.grid]
  period   = ["${local.last - 3}-12-01", local.test[1]]
}

# Every run is routed on its own grid, and scored at the outlet against the fine one.

locals {
  runs = merge(
    { for grid in keys(local.sizes) : grid => { grid = grid, runoff = predict.runoff[grid].runoff } },
    { for name in keys(local.upgrades) : name => { grid = "fine", runoff = predict.upgraded[name].runoff } },
  )
  grid_of = merge({ for grid in keys(local.sizes) : grid => grid }, { for name in keys(local.upgrades) : name => "fine" })
  scored  = concat(local.coarse, keys(local.upgrades))
  best    = "coarsest/gaussian_process"
}

predict "routed" {
  for_each = local.grid_of
  model    = model.river[each.value]
  data     = local.runs[each.key].runoff
  period   = local.test
  warmup   = 31
}

data "derive" "outlet" {
  for_each = local.grid_of
  from     = predict.routed[each.key]

  aggregate {
    over    = ["lon", "lat"]
    weights = local.outlet[each.value]
  }
}

metric "nse" "nse" {
  for_each  = local.scored
  predicted = data.outlet[each.key].q
  observed  = data.outlet["fine"].q
}

metric "kge" "kge" {
  for_each  = local.scored
  predicted = data.outlet[each.key].q
  observed  = data.outlet["fine"].q
}

metric "pbias" "pbias" {
  for_each  = local.scored
  predicted = data.outlet[each.key].q
  observed  = data.outlet["fine"].q
}

check "pays" {
  condition = metric.nse[local.best].value > metric.nse["coarsest"].value
}

# The paper's figures, which are for the whole study.

locals {
  whole = var.years >= 19 && var.width >= 9 ? ["paper"] : []
}

check "rugged" {
  for_each  = local.whole
  condition = metric.nse["coarsest"].value < 0.8
}

check "upgraded" {
  for_each  = local.whole
  condition = metric.nse[local.best].value >= 0.97 && metric.kge[local.best].value >= 0.88 && abs(metric.pbias[local.best].value) <= 6.2
  message   = "The paper has an NSE of 0.97, a KGE of 0.88 and a bias of -6.2%."
}

output "nse" { value = metric.nse[local.best].value }
output "kge" { value = metric.kge[local.best].value }
output "pbias" { value = metric.pbias[local.best].value }

output "saving" {
  description = "The share of the fine run's time that is saved, as measured here. The paper has 0.86."
  value       = surrogate.upgrade[local.best].saving
}

output "scores" {
  value = { for name in local.scored : name => { nse = metric.nse[name].value, kge = metric.kge[name].value, pbias = metric.pbias[name].value } }
}
