# CemaNeige (Valéry, Andréassian and Perrin 2014) feeding GR4J (Perrin, Michel and Andréassian 2003).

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

model "system" "cemaneige_gr4j" {
  inputs = concat(["precipitation", "temperature", "pet"], local.extremes)
  step   = 1

  parameters = {
    ctg      = unknown(0, 1)     # thermal inertia of the pack
    kf       = unknown(0, 20)    # melt factor, mm/degC/d
    yearly   = unknown(10, 3000) # mean snowfall of a year, mm; 0.9 of it covers a band
    covering = [for i in local.bands : 0.9 * yearly]
    gradient = 0.00041 # of the logarithm of precipitation, 1/m
    lapse    = 0.0065  # degC/m
    rescale  = 1       # 1 keeps the bands' mean precipitation as given; 0 takes it as a gauge's

    x1 = unknown(10, 3000) # capacity of the production store, mm
    x2 = unknown(-10, 10)  # exchange with groundwater, mm/d
    x3 = unknown(1, 1000)  # capacity of the routing store, mm
    x4 = unknown(0.5, 10)  # time base of the unit hydrograph, d
  }

  states = {
    snow       = [for i in local.bands : 0]
    cold       = [for i in local.bands : 0]
    production = 0.3 * x1
    routing    = 0.5 * x3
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

    net_rain = max(liquid - pet, 0)
    filling  = production / x1
    # A day either wets or dries the store, so the two share one ratio.
    wet       = liquid > pet
    demand    = tanh(min(abs(liquid - pet) / x1, 13))
    ratio     = demand / (1 + (wet ? filling : 1 - filling) * demand)
    soil      = max(production + infiltration + min(liquid, pet) - evaporation, 0)
    effective = net_rain - infiltration + percolation
    potential = x2 * pow(routing / x3, 3.5)
    level     = max(routing + slow + potential, 0)
  }

  fluxes = {
    q            = routed + direct
    infiltration = wet ? x1 * (1 - filling * filling) * ratio : 0
    evaporation  = min(liquid, pet) + (wet ? 0 : production * (2 - filling) * ratio)
    percolation  = soil * (1 - pow(1 + pow(soil / (2.25 * x1), 4), -0.25))
    routed       = level * (1 - pow(1 + pow(level / x3, 4), -0.25))
    direct       = max(fast + potential, 0)
    exchange     = level - routing - slow + direct - fast

    liquid   = fallen - snowfall + melt
    snowfall = mean([for i in local.bands : solid[i] * falling[i]])
    melt     = mean([for i in local.bands : melting[i]])
  }

  lag "slow" {
    of         = 0.9 * effective
    steps      = x4
    cumulative = pow(min(age / x4, 1), 2.5)
  }

  lag "fast" {
    of         = 0.1 * effective
    steps      = 2 * x4
    cumulative = age < x4 ? 0.5 * pow(age / x4, 2.5) : 1 - 0.5 * pow(max(2 - age / x4, 0), 2.5)
  }

  next = {
    snow       = [for i in local.bands : pack[i] - melting[i]]
    cold       = [for i in local.bands : thermal[i]]
    production = soil - percolation
    routing    = level - routed
  }

  inflows  = [fallen, exchange]
  outflows = [evaporation, q]
  storage  = mean([for i in local.bands : snow[i]]) + production + routing

  units = merge(
    { temperature = "degC", cold = "degC", snow = "mm", liquid = "mm/d", snowfall = "mm/d", melt = "mm/d" },
    { for name in local.extremes : name => "degC" },
    { production = "mm", routing = "mm", balance = "mm" },
    { for name in ["precipitation", "pet", "q", "infiltration", "evaporation", "percolation", "routed", "direct", "exchange", "slow", "fast"] : name => "mm/d" },
  )
}
