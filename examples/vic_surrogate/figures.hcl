plot "field" "elevation" {
  data  = data.land.elevation
  title = "Synthetic basin"
  label = "elevation (m)"
  path  = "figures/elevation.png"
}

data "derive" "mean" {
  for_each = ["fine", "coarsest", local.best]
  from     = local.runs[each.key].runoff
  period   = local.test

  aggregate { over = ["time"] }
}

plot "field" "coarsest" {
  data  = data.mean["coarsest"].runoff
  title = "Mean runoff of the coarsest run in the test years (synthetic)"
  path  = "figures/runoff_coarsest.png"
}

plot "field" "upgraded" {
  data     = data.mean[local.best].runoff
  observed = data.mean["fine"].runoff
  title    = "Mean runoff in the test years, upgraded from the coarsest run, against the fine run (synthetic)"
  path     = "figures/runoff_upgraded.png"
}

plot "hydrograph" "outlet" {
  for_each  = local.coarse
  predicted = concat([data.outlet[each.key].q], [for name in keys(local.regressors) : data.outlet["${each.key}/${name}"].q])
  labels    = concat(["raw"], keys(local.regressors))
  observed  = data.outlet["fine"].q
  title     = "The ${local.sizes[each.key]}° run and its upgrades, against the fine run (synthetic)"
  path      = "figures/outlet_${each.key}.png"
}
