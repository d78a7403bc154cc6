# Rain soaking into a column of loam, by Richards' equation with van Genuchten's curves.
# Give it a table of daily rain:
#   thalweg apply examples/richards --var rain=/path/to/table.csv --var column=Ptot

variable "rain" {
  description = "A table with a column of dates and one of rain in mm/d."
}

variable "column" {
  default = "rain"
}

variable "period" {
  default = ["2001-01-01", "2001-03-01"]
}

data "file" "weather" {
  path      = var.rain
  variables = [var.column]
  units     = { (var.column) = "mm/d" }
}

domain "column" {
  space = { z = [-3, 0] }
  time  = var.period
  units = { z = "m", t = "d" }
}

pde "richards" {
  domain      = domain.column
  fields      = ["h"]
  units       = { h = "m", rain = "m/d" }
  interpolate = { rain = "preceding" }

  # Carsel and Parrish's means for loam.
  parameters = { rain = data.weather[var.column], residual = 0.078, porosity = 0.43, alpha = 3.6, n = 1.56, m = 1 - 1 / n, saturated = 0.2496 }

  derived = {
    saturation   = pow(1 + pow(alpha * max(-h, 1e-9), n), -m)
    theta        = residual + (porosity - residual) * saturation
    conductivity = saturated * sqrt(saturation) * pow(1 - pow(1 - pow(saturation, 1 / m), m), 2)
    stored       = integral(theta)
  }

  equations = [d(theta, t) == d(conductivity * (d(h, z) + 1), z)]
  initial   = [h == -5]

  # The rain comes in at the top, and nothing leaves at the bottom.
  boundary {
    conditions = [conductivity * (d(h, z) + 1) == (z > -1 ? rain : 0)]
  }
}

solver "finite_volume" "column" {
  problem = pde.richards
  grid    = { z = 300, t = 60 }
}

# The water that the column gains must be the rain that fell.
pde "gauge" {
  domain      = domain.calendar
  fields      = ["fallen"]
  units       = { rain = "m/d" }
  interpolate = { rain = "preceding" }
  parameters  = { rain = data.weather[var.column] }
  equations   = [d(fallen, t) == rain]
  initial     = [fallen == 3 * (0.078 + 0.352 * pow(1 + pow(18, 1.56), 1 / 1.56 - 1))]
}

domain "calendar" {
  time  = var.period
  units = { t = "d" }
}

solver "finite_volume" "gauge" {
  problem = pde.gauge
  grid    = { t = 60 }
}

metric "max_error" "imbalance" {
  predicted = solver.column.stored
  observed  = solver.gauge.fallen
}

check "conserves_water" {
  condition = metric.imbalance.value < 1e-9
}

output "imbalance_in_metres" {
  value = metric.imbalance.value
}
