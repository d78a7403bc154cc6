# The flood of June 2007 in Merewether, a suburb of Newcastle, Australia, against five surveyed peak levels.
#
#   thalweg apply examples/merewether --var data=/path/to/merewether
#
# The data is that of Australian Rainfall and Runoff Project 15, by the UNSW Water Research Laboratory, as it comes in
# ANUGA's validation_tests/case_studies/merewether, with topography1.zip unpacked. The inflow, roughness, height of the
# houses and open sides are those of ANUGA's model. Nothing is fitted to the survey.

variable "data" {
  type        = string
  description = "The folder that holds topography1.asc, Road, houses and Observations."
}

data "file" "ground" {
  path = "${var.data}/topography1.asc"
}

data "file" "road" {
  path    = "${var.data}/Road/RoadPolygon.csv"
  columns = ["x", "y"]
}

# ANUGA's model leaves out house 30, and joins 32 and 33.
data "file" "houses" {
  for_each = concat([for i in range(59) : format("%03d", i) if !contains([30, 32, 33], i)], ["032_033"])
  path     = "${var.data}/houses/house${each.value}.csv"
  columns  = ["x", "y"]
}

data "file" "survey" {
  path   = "${var.data}/Observations/ObservationPoints.csv"
  index  = ["ID"]
  rename = { ID = "point", "stage (ARR Report Final)" = "surveyed" }
  units  = { surveyed = "m" }
}

# The peak flow is held until the flood is steady. It runs fast down the streets, so it needs the full equations.
solver "shallow_water" "flood" {
  terrain  = data.ground.value
  duration = 1000
  manning  = 0.04
  fields   = ["depth", "speed"]
  gauges   = data.survey

  zone {
    area    = data.road
    manning = 0.02
  }

  zone {
    area  = values(data.houses)
    raise = 3
  }

  inflow {
    area      = disc([382265, 6354280], 10)
    discharge = 19.7
  }

  boundary "open" {
    on = ["x_max", "y_max"]
  }
}

data "derive" "levels" {
  from      = [solver.flood.gauges.max_level, data.survey.surveyed]
  variables = { error = max_level - surveyed }
}

metric "max_error" "levels" {
  predicted = solver.flood.gauges.max_level
  observed  = data.survey.surveyed
}

plot "field" "depth" {
  data = solver.flood.max_depth
  path = "figures/max_depth.png"
}

plot "series" "gauges" {
  data = [solver.flood.gauges.depth]
}

check "levels" {
  condition = metric.levels.value < 0.3
  message   = "A modelled level is more than 0.3 m from the survey."
}

check "mass" {
  condition = solver.flood.mass_error < 1e-10
}

# Modelled less surveyed, in metres, at the points 0 to 4.
output "level_errors" {
  value = data.levels.error
}

# Points 2 and 3 lie just beyond the modelled flood's edge, so their level is the ground's.
output "depths" {
  value = solver.flood.gauges.max_depth
}
