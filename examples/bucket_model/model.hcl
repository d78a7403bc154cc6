# The teaching variant of HBV, of AghaKouchak and Habib (2010), as a model of your own.

variable "parameters" {
  description = "Values or bounds that take the place of those below."
  default     = {}
}

model "system" "bucket" {
  # The usual values are those of the month.
  inputs = ["precipitation", "temperature", "usual_temperature", "usual_pet"]
  step   = 1

  parameters = merge({
    area = 410                 # km2
    tt   = 0                   # temperature that parts snow from rain, degC
    dd   = unknown(1, 8)       # melt factor, mm/degC/d
    fc   = unknown(100, 600)   # field capacity, mm
    beta = unknown(1, 6)       # exponent of recharge
    c    = 0.02                # change of evaporation with temperature, 1/degC
    pwp  = 105.89              # soil water below which evaporation falls, mm
    l    = 4.87                # upper storage at which quick flow starts, mm
    k0   = 0.05                # recession of quick flow, 1/d
    k1   = unknown(0.01, 0.2)  # of interflow
    k2   = unknown(0.005, 0.3) # of baseflow
    kp   = 0.05                # of percolation
  }, var.parameters)

  states = { snow = 0, soil = 100, upper = 3, lower = 10 }

  terms = {
    new_upper = upper + recharge - quickflow - (k1 + kp) * upper
    new_lower = lower + kp * upper - k2 * lower
  }

  fluxes = {
    snowfall    = temperature < tt ? precipitation : 0
    melt        = min(snow, dd * max(temperature - tt, 0))
    water       = precipitation - snowfall + melt
    recharge    = water * pow(soil / fc, beta)
    evaporation = (1 + c * (temperature - usual_temperature)) * usual_pet * min(1, soil / pwp)
    quickflow   = k0 * max(upper - l, 0)
    q           = (quickflow + k1 * new_upper + k2 * new_lower) * area / 86.4
  }

  next = {
    snow  = snow + snowfall - melt
    soil  = soil + water - recharge - evaporation
    upper = new_upper
    lower = new_lower
  }

  inflows  = [precipitation]
  outflows = [evaporation, quickflow, k1 * upper, k2 * lower]

  units = { precipitation = "mm/d", temperature = "degC", q = "m3/s" }
}
