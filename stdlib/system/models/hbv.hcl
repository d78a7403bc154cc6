# HBV in the differentiable form of Feng, Liu, Lawson and Shen (2022).

model "system" "hbv" {
  inputs     = ["precipitation", "temperature", "pet"]
  step       = 1
  components = 8

  parameters = {
    tt    = unknown(-2.5, 2.5)  # temperature that parts snow from rain, degC
    cfmax = unknown(0.5, 10)    # melt factor, mm/degC/d
    cfr   = unknown(0, 0.1)     # refreezing, as a share of the melt factor
    cwh   = unknown(0, 0.2)     # liquid water that snow holds, as a share of it
    fc    = unknown(50, 1000)   # capacity of the soil, mm
    beta  = unknown(1, 6)       # exponent of recharge
    lp    = unknown(0.2, 1)     # filling of the soil below which evaporation falls
    gamma = unknown(0.3, 5)     # exponent of evaporation; 1 in classic HBV
    perc  = unknown(0, 10)      # greatest percolation, mm/d
    uzl   = unknown(0, 100)     # upper storage at which quick flow starts, mm
    k0    = unknown(0.05, 0.9)  # recession of quick flow, 1/d
    k1    = unknown(0.01, 0.5)  # recession of interflow, 1/d
    k2    = unknown(0.001, 0.2) # recession of baseflow, 1/d
    shape = unknown(0.1, 3)     # shape of the gamma unit hydrograph
    scale = unknown(0.5, 7)     # its scale, d
  }

  states = { snow = 0.001, meltwater = 0.001, soil = 0.001, upper = 0.001, lower = 0.001 }

  terms = {
    pack     = snow + snowfall - melt + refreezing
    liquid   = meltwater + melt - refreezing
    water    = precipitation - snowfall + release
    wetted   = soil + water - recharge
    moisture = wetted - excess
    filled   = upper + recharge + excess
    drained  = filled - percolation
  }

  fluxes = {
    snowfall    = temperature < tt ? precipitation : 0
    melt        = min(snow + snowfall, cfmax * max(temperature - tt, 0))
    refreezing  = min(meltwater + melt, cfr * cfmax * max(tt - temperature, 0))
    release     = max(liquid - cwh * pack, 0)
    recharge    = water * pow(min(max(soil / fc, 1e-9), 1), beta)
    excess      = max(wetted - fc, 0)
    evaporation = min(moisture - 1e-5, pet * pow(min(max(moisture / (lp * fc), 1e-9), 1), gamma))
    percolation = min(filled, perc)
    quickflow   = k0 * max(drained - uzl, 0)
    interflow   = k1 * (drained - quickflow)
    baseflow    = k2 * (lower + percolation)
    runoff      = quickflow + interflow + baseflow
  }

  lag "q" {
    of      = runoff
    steps   = 15
    weights = pow(age, shape - 1) * exp(-age / scale)
    pooled  = true
  }

  next = {
    snow      = pack
    meltwater = liquid - release
    soil      = moisture - evaporation
    upper     = drained - quickflow - interflow
    lower     = lower + percolation - baseflow
  }

  inflows  = [precipitation]
  outflows = [evaporation, q]

  units = merge(
    { temperature = "degC" },
    { for name in ["snow", "meltwater", "soil", "upper", "lower", "balance"] : name => "mm" },
    { for name in ["precipitation", "pet", "q", "snowfall", "melt", "refreezing", "release", "recharge", "excess"] : name => "mm/d" },
    { for name in ["evaporation", "percolation", "quickflow", "interflow", "baseflow", "runoff"] : name => "mm/d" },
  )
}
