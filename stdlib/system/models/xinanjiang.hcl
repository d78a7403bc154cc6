# Xinanjiang: Zhao (1992). Free water that the shrinking contributing area cannot hold runs off.

model "system" "xinanjiang" {
  inputs = ["precipitation", "pet"]
  step   = 1

  parameters = {
    k     = unknown(0.1, 1.5)    # evaporation as a share of pet
    b     = unknown(0.1, 0.4)    # shape of the tension-water capacity curve
    im    = unknown(0.01, 0.1)   # impervious share of the area
    um    = unknown(1, 20)       # tension-water capacity of the upper layer, mm
    lm    = unknown(60, 90)      # of the lower layer, mm
    dm    = unknown(60, 120)     # of the deep layer, mm
    c     = unknown(0, 0.2)      # deep evaporation as a share of the demand
    sm    = unknown(1, 100)      # free-water capacity, mm
    ex    = unknown(1, 1.5)      # shape of its capacity curve
    ki    = unknown(0, 0.7)      # share of free water that leaves as interflow in a day
    kg    = unknown(0, 0.7)      # as groundwater; both are scaled down if they add up to more than 1
    ci    = unknown(0, 0.9)      # recession of interflow
    cg    = unknown(0.98, 0.998) # recession of groundwater
    cs    = unknown(0, 0.99)     # recession of the channel
    delay = unknown(0, 10)       # lag of the channel, d
  }

  # Tension water is per unit of pervious area, and free water per unit of the contributing fraction of that.
  states = {
    upper           = 0.5 * um, lower = 0.5 * lm, deep = 0.5 * dm, free = 0.5 * sm, fraction = 0.1
    interflow_store = 0, groundwater_store = 0, channel = 0
  }

  terms = {
    from_upper = min(k * pet, upper + precipitation)
    unmet      = k * pet - from_upper
    from_lower = min(lower, lower >= c * lm ? unmet * lower / lm : c * unmet)
    from_deep  = lower >= c * lm ? 0 : min(deep, c * unmet - from_lower)
    net        = max(precipitation - from_upper, 0)

    capacity = um + lm + dm
    deficit  = max(capacity - upper - lower - deep, 0)
    point    = pow(deficit / capacity, 1 / (1 + b)) - net / ((1 + b) * capacity)
    yield    = min(max(net - deficit + capacity * pow(max(point, 0), 1 + b), 0), net)

    # What stays fills the layers from the top.
    in_upper = upper + precipitation - from_upper - yield
    in_lower = lower - from_lower + max(in_upper - um, 0)

    area       = yield > 1e-6 ? yield / net : fraction
    spread     = min(free * fraction / area, sm)
    free_point = pow(max(1 - spread / sm, 0), 1 / (1 + ex)) - net / ((1 + ex) * sm)
    level      = yield > 1e-6 ? sm * (1 - pow(max(free_point, 0), 1 + ex)) : spread
    draining   = (1 - im) * area * level / max(ki + kg, 1)

    interflow_in   = interflow_store + ki * draining
    groundwater_in = groundwater_store + kg * draining
  }

  fluxes = {
    q           = (1 - cs) * (channel + delayed)
    evaporation = (1 - im) * (from_upper + from_lower + from_deep) + im * (precipitation - net)
    surface     = im * net + (1 - im) * max(free * fraction + yield - area * level, 0)
    interflow   = (1 - ci) * interflow_in
    baseflow    = (1 - cg) * groundwater_in
  }

  lag "delayed" {
    of         = surface + interflow + baseflow
    steps      = delay + 1
    cumulative = min(max(age - delay, 0), 1)
  }

  next = {
    upper             = min(in_upper, um)
    lower             = min(in_lower, lm)
    deep              = deep - from_deep + max(in_lower - lm, 0)
    free              = level * max(1 - ki - kg, 0)
    fraction          = area
    interflow_store   = interflow_in - interflow
    groundwater_store = groundwater_in - baseflow
    channel           = channel + delayed - q
  }

  inflows  = [precipitation]
  outflows = [evaporation, q]
  storage  = (1 - im) * (upper + lower + deep + free * fraction) + interflow_store + groundwater_store + channel

  units = merge(
    { for name in ["upper", "lower", "deep", "free", "interflow_store", "groundwater_store", "channel", "balance"] : name => "mm" },
    { for name in ["precipitation", "pet", "q", "evaporation", "surface", "interflow", "baseflow", "delayed"] : name => "mm/d" },
  )
}
