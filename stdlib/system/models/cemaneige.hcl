# CemaNeige: Valéry, Andréassian and Perrin (2014). It gives the liquid water that reaches the ground.

variable "bands" {
  description = "The median elevation of each band of equal area, m."
  default     = null
}

variable "elevation" {
  description = "The elevation that the weather stands for, m."
  default     = null
}

variable "extremes" {
  description = "Whether the day's extremes of temperature tell snow from rain below 1500 m."
  default     = false
}

locals {
  heights  = var.bands != null ? var.bands : [var.elevation != null ? var.elevation : 0]
  station  = var.elevation != null ? var.elevation : median(local.heights)
  extremes = var.extremes ? ["temperature_min", "temperature_max"] : []
  bands    = range(length(local.heights))
  wetness  = [for z in local.heights : exp(gradient * (min(z, 4000) - min(local.station, 4000)))]
}

model "system" "cemaneige" {
  inputs = concat(["precipitation", "temperature"], local.extremes)
  step   = 1

  parameters = {
    ctg      = unknown(0, 1)     # thermal inertia of the pack
    kf       = unknown(0, 20)    # melt factor, mm/degC/d
    yearly   = unknown(10, 3000) # mean snowfall of a year, mm; 0.9 of it covers a band
    covering = [for i in local.bands : 0.9 * yearly]
    gradient = 0.00041 # of the logarithm of precipitation, 1/m
    lapse    = 0.0065  # degC/m
    rescale  = 1       # 1 keeps the bands' mean precipitation as given; 0 takes it as a gauge's
  }

  states = {
    snow = [for i in local.bands : 0]
    cold = [for i in local.bands : 0]
  }

  terms = {
    falling = [for w in local.wetness : precipitation * w / (rescale ? mean(local.wetness) : 1)]
    cooling = [for z in local.heights : lapse * (z - local.station)]
    air     = [for i in local.bands : temperature - cooling[i]]
    solid = [for i, z in local.heights : min(1, max(0,
      var.extremes && z < 1500 ? (cooling[i] - temperature_min) / max(temperature_max - temperature_min, 1e-9) : (3 - air[i]) / 4
    ))]
    pack    = [for i in local.bands : snow[i] + solid[i] * falling[i]]
    thermal = [for i in local.bands : min(ctg * cold[i] + (1 - ctg) * air[i], 0)]
    melting = [for i in local.bands : thermal[i] < 0 ? 0 : min(pack[i], kf * max(air[i], 0)) * (0.1 + 0.9 * min(pack[i] / covering[i], 1))]
    fallen  = mean([for i in local.bands : falling[i]])
  }

  fluxes = {
    liquid   = fallen - snowfall + melt
    snowfall = mean([for i in local.bands : solid[i] * falling[i]])
    melt     = mean([for i in local.bands : melting[i]])
  }

  next = {
    snow = [for i in local.bands : pack[i] - melting[i]]
    cold = [for i in local.bands : thermal[i]]
  }

  inflows  = [fallen]
  outflows = [liquid]
  storage  = mean([for i in local.bands : snow[i]])

  units = merge(
    { temperature = "degC", cold = "degC", snow = "mm", liquid = "mm/d", snowfall = "mm/d", melt = "mm/d" },
    { for name in local.extremes : name => "degC" },
    { precipitation = "mm/d", balance = "mm" },
  )
}
