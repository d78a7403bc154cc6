# A SYNTHETIC mountain basin: nothing here was measured. A river runs east between two ranges, under a summer monsoon
# that falls mostly on the peaks.

locals {
  west   = 90
  south  = 30
  valley = local.south + 1.6
  last   = 2000 + var.years - 1
  days   = floor(365.25 * var.years + 0.75)

  # Cell sizes in degrees, and the cells' centres.
  sizes = { fine = 0.25, half = 0.5, three_quarters = 0.75, coarsest = 1 }
  grids = { for name, size in local.sizes : name => {
    lon = [for i in range(var.width / size) : local.west + (i + 0.5) * size]
    lat = [for j in range(3 / size) : local.south + (j + 0.5) * size]
  } }
  outlet = { for name, size in local.sizes : name => lon > local.west + var.width - size && abs(lat - local.valley) < size / 2 }
}

domain "map" {
  space = { lon = [local.west, local.west + var.width], lat = [local.south, local.south + 3] }
  units = { lon = "degrees_east", lat = "degrees_north" }
}

domain "record" {
  space = domain.map.space
  time  = ["2000-01-01", "${local.last}-12-31"]
  units = { lon = "degrees_east", lat = "degrees_north", t = "d" }
}

data "random_field" "relief" {
  domain = domain.map
  grid   = local.grids.fine
  length = 0.1
}

data "grid" "classes" {
  grid = { tile = [0, 1], month = range(1, 13), layer = range(1, 4) }
}

data "derive" "land" {
  from = [data.relief, data.classes]
  variables = {
    elevation = 2400 + 300 * abs(lat - local.valley) - 40 * (lon - local.west) + 1500 * tanh(0.9 * value)
    # The first tile is forest, and the second grass. Each thins out with height.
    cover            = tile == 0 ? 0.6 * sigmoid((3000 - elevation) / 300) : 0.35 * sigmoid((5000 - elevation) / 300)
    overstory        = 1 - tile
    lai              = tile == 0 ? 3.5 : 1.4 - cos(2 * pi * (month - 1) / 12)
    albedo           = tile == 0 ? 0.12 : 0.2
    roughness        = tile == 0 ? 1.2 : 0.06
    displacement     = tile == 0 ? 6.7 : 0.33
    reference_height = tile == 0 ? 30 : 3
    rarc             = tile == 0 ? 60 : 25
    rmin             = tile == 0 ? 150 : 100
    rgl              = tile == 0 ? 30 : 100
    roots            = layer == 1 ? 0.1 : layer == 2 ? 0.6 : 0.3
  }
  keep = ["elevation", "cover", "overstory", "lai", "albedo", "roughness", "displacement", "reference_height", "rarc", "rmin", "rgl", "roots"]
}

data "random_field" "fronts" {
  for_each   = { storminess = { seed = 1, days = 1 }, warmth = { seed = 2, days = 4 } }
  domain     = domain.record
  grid       = { lon = var.width, lat = 3, t = local.days }
  covariance = "gaussian"
  length     = { lon = 2.5, lat = 2, t = each.value.days }
  seed       = each.value.seed
}

data "derive" "anomalies" {
  for_each = data.fronts
  from     = each.value
  rename   = { value = each.key }
  regrid   = local.grids.fine
}

data "derive" "weather" {
  from = [data.anomalies["storminess"], data.anomalies["warmth"], data.land.elevation]
  variables = {
    summer        = -cos(2 * pi * (t - 15) / 365.25)
    temperature   = 28 + 8 * summer + 1.5 * warmth - 0.0065 * elevation
    precipitation = max(storminess + 0.3 + 1.5 * summer, 0) * (1.8 + 7.2 * sigmoid((elevation - 3200) / 200))
    shortwave     = 210 + 70 * summer - 30 * tanh(storminess)
  }
  keep  = ["precipitation", "temperature", "shortwave"]
  units = { precipitation = "mm/d", temperature = "degC", shortwave = "W/m2" }
}

# Each resolution sees the means over its own cells, so a coarse cell has neither peaks nor valleys.
data "derive" "inputs" {
  for_each    = local.grids
  from        = [data.weather, data.land]
  regrid      = each.value
  interpolate = { for name in ["precipitation", "temperature", "shortwave", "elevation", "cover"] : name => "mean" }
}

# Slopes drain north or south to the river.
data "grid" "directions" {
  for_each  = local.grids
  domain    = domain.map
  grid      = each.value
  variables = { code = abs(lat - local.valley) < local.sizes[each.key] / 2 ? 3 : lat < local.valley ? 1 : 5 }
}

model "lohmann" "river" {
  for_each   = data.directions
  directions = each.value.code
}

locals {
  # What is the same in every cell, and the humidity and longwave radiation that go with a temperature.
  uniform = {
    porosity        = 0.43, ksat = 500, expt = 12, critical = 0.65, wilting = 0.3, residual = 0, initial_moisture = 150
    depth1          = 0.1, c = 2, soil_roughness = 0.01, wind = 2, wind_height = 10, wind_attenuation = 0.5
    vapour_pressure = 0.4 * exp(17.3 * temperature / (237.3 + temperature))
    longwave        = 4.3e-8 * pow(temperature + 273.15, 4)
  }
}

# The gauge: the fine model with parameters that the study is not told, and errors of a twentieth.

model "vic" "nature" {
  tiles      = 2
  inputs     = local.uniform
  parameters = { b = 0.2, ds = 0.1, dsmax = 12, ws = 0.7, depth2 = 0.4, depth3 = 0.6 }
  outputs    = ["runoff"]
}

coupling "serial" "nature" {
  part "land" { model = model.nature }
  part "river" {
    model  = model.river["fine"]
    inputs = { runoff = land.runoff }
  }
}

predict "nature" {
  model = coupling.nature
  data  = data.inputs["fine"]
}

data "derive" "gauge" {
  from      = predict.nature
  variables = { flow = q * (1 + 0.07 * sin(1e3 * t * t)) } # a sine of a huge argument serves as noise
  keep      = ["flow"]
  units     = { flow = "m3/s" }

  aggregate {
    over    = ["lon", "lat"]
    weights = local.outlet.fine
  }
}
