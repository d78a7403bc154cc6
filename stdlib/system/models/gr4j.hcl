# GR4J: Perrin, Michel and Andréassian (2003).

model "system" "gr4j" {
  inputs = ["precipitation", "pet"]
  step   = 1

  parameters = {
    x1 = unknown(10, 3000) # capacity of the production store, mm
    x2 = unknown(-10, 10)  # exchange with groundwater, mm/d
    x3 = unknown(1, 1000)  # capacity of the routing store, mm
    x4 = unknown(0.5, 10)  # time base of the unit hydrograph, d
  }

  states = { production = 0.3 * x1, routing = 0.5 * x3 }

  terms = {
    net_rain = max(precipitation - pet, 0)
    filling  = production / x1
    # A day either wets or dries the store, so the two share one ratio.
    wet       = precipitation > pet
    demand    = tanh(min(abs(precipitation - pet) / x1, 13))
    ratio     = demand / (1 + (wet ? filling : 1 - filling) * demand)
    soil      = max(production + infiltration + min(precipitation, pet) - evaporation, 0)
    effective = net_rain - infiltration + percolation
    potential = x2 * pow(routing / x3, 3.5)
    level     = max(routing + slow + potential, 0)
  }

  fluxes = {
    q            = routed + direct
    infiltration = wet ? x1 * (1 - filling * filling) * ratio : 0
    evaporation  = min(precipitation, pet) + (wet ? 0 : production * (2 - filling) * ratio)
    percolation  = soil * (1 - pow(1 + pow(soil / (2.25 * x1), 4), -0.25))
    routed       = level * (1 - pow(1 + pow(level / x3, 4), -0.25))
    direct       = max(fast + potential, 0)
    exchange     = level - routing - slow + direct - fast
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

  next = { production = soil - percolation, routing = level - routed }

  inflows  = [precipitation, exchange]
  outflows = [evaporation, q]

  units = merge(
    { production = "mm", routing = "mm", balance = "mm" },
    { for name in ["precipitation", "pet", "q", "infiltration", "evaporation", "percolation", "routed", "direct", "exchange", "slow", "fast"] : name => "mm/d" },
  )
}
