# EXP-HYDRO (Patil and Stieglitz 2014) with the smooth thresholds of Jiang, Zheng and Solomatine (2020).
# sigmoid(10 * x) is their step. As in their model, the stores can fall a little below zero, and q is
# what the soil yields at the end of the day, which is taken from it as the next day's drainage.

model "system" "exp_hydro" {
  inputs = ["precipitation", "temperature", "pet"]
  step   = 1

  parameters = {
    f    = unknown(0, 0.1)    # decline of baseflow with the deficit, 1/mm
    smax = unknown(100, 1500) # capacity of the soil, mm
    qmax = unknown(10, 50)    # greatest baseflow, mm/d
    df   = unknown(0, 5)      # melt factor, mm/degC/d
    tmin = unknown(-3, 0)     # temperature below which snow falls, degC
    tmax = unknown(0, 3)      # temperature above which it melts, degC
  }

  states = { snow = 0, soil = 0 }

  terms = {
    full      = sigmoid(10 * (soil - smax))
    left      = soil + precipitation - snowfall + melt - evaporation - drainage
    left_full = sigmoid(10 * (left - smax))
  }

  fluxes = {
    q           = sigmoid(10 * left) * (left_full * (qmax + left - smax) + (1 - left_full) * qmax * exp(min(f * (left - smax), 10)))
    drainage    = sigmoid(10 * soil) * (full * (qmax + soil - smax) + (1 - full) * qmax * exp(min(f * (soil - smax), 10)))
    snowfall    = sigmoid(10 * (tmin - temperature)) * precipitation
    melt        = sigmoid(10 * (temperature - tmax)) * sigmoid(10 * snow) * min(snow, df * (temperature - tmax))
    evaporation = sigmoid(10 * soil) * pet * (full + (1 - full) * soil / smax)
  }

  next = { snow = snow + snowfall - melt, soil = left }

  inflows  = [precipitation]
  outflows = [evaporation, drainage]

  units = merge(
    { temperature = "degC", snow = "mm", soil = "mm", balance = "mm" },
    { for name in ["precipitation", "pet", "q", "drainage", "snowfall", "melt", "evaporation"] : name => "mm/d" },
  )
}
