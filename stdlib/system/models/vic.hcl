# VIC in water-balance mode: Liang, Lettenmaier, Wood and Burges (1994), with the choices of version 5.
# Each vegetation tile in each elevation band is a column of three soil layers. What no tile covers is bare.
#
# THE SNOW IS NOT VIC'S. A simple degree-day pack in each band stands in for its energy balance.

variable "tiles" {
  description = "The number of vegetation tiles in a cell."
  default     = 1
}

variable "bands" {
  description = "The number of elevation bands in a cell."
  default     = 1
}

variable "step" {
  description = "The length of a step, in days."
  default     = 1
}

variable "restartable" {
  description = "Whether the stores of every column are outputs too."
  default     = false
}

locals {
  tiles   = range(var.tiles)
  bands   = range(var.bands)
  layers  = range(3)
  months  = range(12)
  covers  = range(var.tiles + 1) # the last is bare
  columns = flatten([for i in local.covers : [for z in local.bands : { cover = i, band = z }]])
  every   = range(length(local.columns))
  parts   = range(ceil(4 * var.step - 1e-9)) # the soil drains at least four times a day
  last    = length(local.parts)

  of_layer = ["porosity", "ksat", "expt", "critical", "wilting", "residual", "initial_moisture"]
  of_tile  = ["cover", "overstory", "rarc", "rmin", "rgl", "reference_height", "wind_attenuation"]
  of_month = ["lai", "albedo", "roughness", "displacement"]
  of_band  = var.bands > 1 ? ["band_area", "band_elevation", "band_precipitation"] : []
  dims = merge(
    { for name in local.of_layer : name => ["layer"] },
    { for name in local.of_tile : name => ["tile"] },
    { for name in local.of_month : name => ["tile", "month"] },
    { for name in local.of_band : name => ["band"] },
    { roots = ["tile", "layer"] },
  )

  flows  = ["runoff", "surface_runoff", "baseflow", "evaporation", "canopy_evaporation", "transpiration", "soil_evaporation"]
  depths = ["moisture1", "moisture2", "moisture3", "canopy_water", "swe"]
  stores = flatten([
    [for z in local.bands : ["snow[${z}]", "meltwater[${z}]"]],
    [for n in local.every : ["canopy[${n}]", [for j in local.layers : "soil[${n}][${j}]"]]],
  ])
}

model "system" "vic" {
  inputs = concat(
    ["precipitation", "temperature", "shortwave", "longwave", "vapour_pressure", "wind"],
    ["b", "ds", "dsmax", "ws", "c", "depth1", "depth2", "depth3", "soil_roughness", "wind_height"],
    var.bands > 1 ? [] : ["elevation"], keys(local.dims),
  )
  dims    = local.dims
  sizes   = { layer = 3, tile = var.tiles, month = 12, band = var.bands }
  step    = var.step
  outputs = concat(local.flows, local.depths, ["balance"], var.restartable ? local.stores : [])

  parameters = {
    melt_factor = 3      # mm/degC/d
    melt_point  = 0      # degC
    refreezing  = 0.05   # as a share of the melt factor
    retention   = 0.035  # liquid water that snow holds, as a share of it
    lapse       = 0.0065 # degC/m
    ground_heat = 0      # entering the ground, W/m2
  }

  states = {
    snow      = [for z in local.bands : 0]
    meltwater = [for z in local.bands : 0]
    canopy    = [for n in local.every : 0]
    soil      = [for n in local.every : [for j in local.layers : min(max(initial_moisture[j], least[j]), most[j])]]
  }

  fluxes = {
    melt   = [for z in local.bands : min(snow[z] + snowfall[z], melt_factor * var.step * max(air[z] - melt_point, 0))]
    excess = [for n in local.every : min(max(reaching[n] - room[n] + upper * pow(max(unfilled[n] - reaching[n] * (1 / deepest), 1e-12), 1 + b), 0), reaching[n])]
  }

  terms = {
    # Shares of the cell.
    vegetated = sum([for i in local.tiles : cover[i]])
    shares    = [for i in local.covers : i < var.tiles ? cover[i] / (vegetated > 0.99 ? vegetated : 1) : (vegetated > 0.99 ? 0 : 1 - vegetated)]
    areas     = [for z in local.bands : var.bands > 1 ? band_area[z] / sum([for y in local.bands : band_area[y]]) : 1]
    weight    = [for column in local.columns : shares[column.cover] * areas[column.band]]
    height    = var.bands > 1 ? sum([for z in local.bands : areas[z] * band_elevation[z]]) : elevation

    # The soil's limits, mm.
    thickness = [1000 * depth1, 1000 * depth2, 1000 * depth3]
    most      = [for j in local.layers : max(thickness[j] * porosity[j], 1e-6)]
    least     = [for j in local.layers : thickness[j] * residual[j]]
    per_span  = [for j in local.layers : 1 / max(most[j] - least[j], 1e-6)]
    upper     = most[0] + most[1]
    deepest   = max((1 + b) * upper, 1e-6)

    # The month, and the vegetation in it.
    year    = 1970 + floor((t - day_of_year + 183) / 365.2425)
    leap    = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0) ? 1 : 0
    ends    = [for m, day in [31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365] : day_of_year <= day + (m > 0 ? leap : 0) ? 1 : 0]
    current = [for m in local.months : m > 0 ? ends[m] - ends[m - 1] : ends[0]]
    leaves  = [for i in local.covers : i < var.tiles ? sum([for m in local.months : current[m] * lai[i][m]]) : 0]
    dark    = [for i in local.covers : 1 - (i < var.tiles ? sum([for m in local.months : current[m] * albedo[i][m]]) : 0.2)]

    # Aerodynamic resistance times the wind speed, over short plants, trees and soil.
    z0    = [for i in local.tiles : [for m in local.months : max(roughness[i][m], 1e-6)]]
    eddy  = [for i in local.tiles : [for m in local.months : (2 + (1 / 0.63 - 1) * displacement[i][m]) / z0[i][m]]]
    tall  = [for i in local.tiles : [for m in local.months : max(displacement[i][m], 1e-3) / 0.67]]
    layer = [for i in local.tiles : [for m in local.months : 1.5 * 0.33 * tall[i][m]]]
    above = [for i in local.tiles : [for m in local.months :
      max(displacement[i][m] < reference_height[i] ? reference_height[i] - displacement[i][m] : reference_height[i] + z0[i][m], 1e-6)
    ]]
    sheltered = [for i in local.tiles : [for m in local.months :
      tall[i][m] * (exp(wind_attenuation[i] * (0.33 - z0[i][m] / tall[i][m])) - 1) / (max(wind_attenuation[i], 1e-6) * layer[i][m])
    ]]
    drag = [for i in local.tiles : [for m in local.months : overstory[i] > 0 ?
      log(above[i][m] / z0[i][m]) * (sheltered[i][m] + 1 / 3 + log(above[i][m] / layer[i][m])) : log(eddy[i][m]) * log(10 * eddy[i][m])
    ]]
    soil_eddy = 2 / soil_roughness + (1 / 0.63 - 1) * 0.67 / 0.123
    soil_drag = log(soil_eddy) * log(10 * soil_eddy) * log(wind_height / soil_roughness - 0.667 / 0.123) / log(2 / soil_roughness + 1)
    mixing    = [for i in local.covers : wind * (i < var.tiles ? sum([for m in local.months : current[m] * (0.16 / drag[i][m])]) : 0.16 / soil_drag)]

    # The air of each band, in SI units. The deficit of vapour is the cell's.
    air = [for z in local.bands : temperature + (var.bands > 1 ? lapse * (height - band_elevation[z]) : 0)]
    saturated = [for T in concat([for z in local.bands : air[z]], [temperature]) :
      610.78 * exp(min(17.269 * T / max(237.3 + T, 1), 20)) * (1 + 0.00972 * min(T, 0) + 0.000042 * pow(min(T, 0), 2))
    ]
    deficit  = max(saturated[var.bands] - 1000 * vapour_pressure, 0)
    slope    = [for z in local.bands : 17.269 * 237.3 * saturated[z] / pow(max(237.3 + air[z], 1), 2)]
    latent   = [for z in local.bands : max(2.501e6 - 2361 * air[z], 1)]
    pressure = [for z in local.bands : 101325 * exp(min(-height / (287.0423 / 9.80616 * max(air[z] + 273.15 - 0.00325 * height, 1)), 1))]
    gamma    = [for z in local.bands : 1628.6 * pressure[z] / latent[z]]
    drying   = [for z in local.bands : 1013 * 0.003486 * pressure[z] / max(275 + air[z], 1) * deficit]
    radiant  = [for z in local.bands : longwave - 0.97 * 5.67e-8 * pow(air[z] + 273.15, 4) - ground_heat]

    # Penman-Monteith: a surface of resistance r loses demand / (free + held * r) mm in a step.
    demand = [for column in local.columns : 86400 * var.step / latent[column.band] *
      max(slope[column.band] * (dark[column.cover] * shortwave + radiant[column.band]) + drying[column.band] * mixing[column.cover], 0)
    ]
    free = [for column in local.columns : slope[column.band] + gamma[column.band]]
    held = [for column in local.columns : gamma[column.band] * mixing[column.cover]]

    # Simple snow. From here on, amounts are in mm.
    falling = [for z in local.bands : var.step * precipitation *
      (var.bands > 1 ? band_precipitation[z] / max(areas[z] * sum([for y in local.bands : band_precipitation[y]]), 1e-9) * (areas[z] > 0 ? 1 : 0) : 1)
    ]
    rain     = [for z in local.bands : falling[z] * min(max(air[z] + 0.5, 0), 1)]
    snowfall = [for z in local.bands : falling[z] - rain[z]]
    frozen   = [for z in local.bands : min(meltwater[z] + melt[z], refreezing * melt_factor * var.step * max(melt_point - air[z], 0))]
    pack     = [for z in local.bands : snow[z] + snowfall[z] - melt[z] + frozen[z]]
    retained = [for z in local.bands : min(meltwater[z] + melt[z] - frozen[z], retention * pack[z])]
    released = [for z in local.bands : meltwater[z] + melt[z] - frozen[z] - retained[z]]
    exposed  = [for z in local.bands : max(1 - pack[z], 0)] # 1 mm covers the ground

    # The canopy. Only a daily step may evaporate the rain that falls in it.
    caught   = [for n, column in local.columns : min(canopy[n], 0.1 * leaves[column.cover])]
    wet      = [for n, column in local.columns : pow(max(caught[n] / max(0.1 * leaves[column.cover], 1e-9), 1e-30), 2 / 3)]
    open     = [for n, column in local.columns : column.cover < var.tiles ? demand[n] / max(free[n] + held[n] * rarc[column.cover], 1e-9) : 0]
    dried    = [for n, column in local.columns : min(wet[n] * open[n], caught[n] + (var.step >= 1 ? rain[column.band] : 0))]
    dry      = [for n in local.every : 1 - (open[n] > 1e-12 ? dried[n] / max(open[n], 1e-12) : wet[n])]
    kept     = [for n, column in local.columns : min(caught[n] + rain[column.band] - dried[n], 0.1 * leaves[column.cover])]
    reaching = [for n, column in local.columns : canopy[n] + rain[column.band] - dried[n] - kept[n] + released[column.band]]

    # Transpiration. Where half the roots are in moist soil, the moist layers make up for the deepest dry one.
    light   = [for i in local.tiles : dark[i] * shortwave * (1 / max(rgl[i], 1e-9))]
    sunlit  = [for i in local.tiles : (light[i] + rmin[i] / 5000) * leaves[i] / max(rmin[i] * (1 + light[i]), 1e-9)]
    mild    = [for z in local.bands : max(0.08 * air[z] - 0.0016 * pow(air[z], 2), 1e-10) * max(1 - deficit / 4000, 0.1)]
    spare   = [for n in local.every : [for j in local.layers : soil[n][j] - wilting[j] * most[j]]]
    ease    = [for n in local.every : [for j in local.layers : min(max(spare[n][j] * (1 / max((critical[j] - wilting[j]) * most[j], 1e-9)), 0), 1)]]
    surplus = [for n in local.every : [for j in local.layers : soil[n][j] - critical[j] * most[j]]]
    moist   = [for n in local.every : [for j in local.layers : surplus[n][j] >= 0 ? 1 : 0]]
    sharing = [for n, column in local.columns : column.cover == var.tiles ? 0 : (
      (roots[column.cover][2] <= 0.5 && sum([for j in range(2) : roots[column.cover][j] > 0 ? surplus[n][j] : 0]) >= 0) ||
      (roots[column.cover][2] >= 0.5 && surplus[n][2] >= 0) ? 1 : 0
    )]
    lacking = [for n, column in local.columns : [for j in local.layers : column.cover == var.tiles ? 0 : roots[column.cover][j] * (1 - ease[n][j])]]
    made_up = [for n, column in local.columns : column.cover == var.tiles ? 0 :
      (moist[n][2] == 0 ? lacking[n][2] : moist[n][1] == 0 ? lacking[n][1] : lacking[n][0]) / max(sum([for j in local.layers : moist[n][j] * roots[column.cover][j]]), 1e-9)
    ]
    stomata = [for n, column in local.columns : [for j in local.layers : column.cover == var.tiles ? 0 :
      max(sunlit[column.cover] * mild[column.band] * max(ease[n][j], sharing[n]), 1 / 5000)
    ]]
    drawn = [for n, column in local.columns : [for j in local.layers : column.cover == var.tiles ? 0 : min(max(spare[n][j], 0),
      (leaves[column.cover] > 0 ? exposed[column.band] : 0) * dry[n] * roots[column.cover][j] * (sharing[n] > 0 ? ease[n][j] + moist[n][j] * made_up[n] : 1) *
      demand[n] * stomata[n][j] / max((free[n] + held[n] * rarc[column.cover]) * stomata[n][j] + held[n], 1e-12)
    )]]

    # Evaporation from ground without leaves, by the ARNO curve of the top layer.
    dryness = [for n in local.every : max(1 - soil[n][0] * (1 / most[0]), 1e-30)]
    ratio   = [for n in local.every : pow(dryness[n], 1 / (1 + b))]
    series  = [for n in local.every : [for k in range(30) : ratio[n] * (b / max(b + k + 1, 1) + (k < 29 ? series[n][k + 1] : 0))]]
    bared = [for n, column in local.columns : min(max(soil[n][0] - least[0], 0),
      (leaves[column.cover] > 0 ? 0 : exposed[column.band]) * demand[n] / max(free[n] + held[n] * 100, 1e-9) *
      (1 - dryness[n] / max(ratio[n], 1e-30) * (1 - (1 - ratio[n]) * (1 + series[n][0])))
    )]

    # The variable infiltration curve, of the upper two layers.
    room     = [for n in local.every : upper - soil[n][0] - soil[n][1]]
    unfilled = [for n in local.every : pow(max(room[n] * (1 / upper), 1e-12), 1 / (1 + b))]

    # The soil, part by part of the step. Brooks-Corey drainage is integrated exactly, and overflow climbs.
    taken = [for n in local.every : [for j in local.layers : (drawn[n][j] + (j == 0 ? bared[n] : 0)) / local.last]]
    water = [for n in local.every : concat([[for j in local.layers : soil[n][j]]], [for k in local.parts :
      [min(top[n][k] + climbing[n][k], most[0]), min(middle[n][k] + rising[n][k], most[1]), min(bottom[n][k], most[2])]
    ])]
    mobile = [for n in local.every : [for k in local.parts : [for j in range(2) : max(water[n][k][j] - taken[n][j] - least[j], 0)]]]
    rate   = [for j in range(2) : max((expt[j] - 1) * ksat[j] * var.step / local.last * per_span[j], 0)]
    draining = [for n in local.every : [for k in local.parts : [for j in range(2) :
      mobile[n][k][j] * (1 - pow(1 + max(rate[j] * pow(max(mobile[n][k][j] * per_span[j], 1e-6), expt[j] - 1), 0), 1 / (1 - expt[j])))
    ]]]
    top_gained    = [for n in local.every : [for k in local.parts : water[n][k][0] + (reaching[n] - excess[n]) / local.last - taken[n][0]]]
    top           = [for n in local.every : [for k in local.parts : min(max(top_gained[n][k] - draining[n][k][0], least[0]), most[0])]]
    middle_gained = [for n in local.every : [for k in local.parts : water[n][k][1] + top_gained[n][k] - top[n][k] - taken[n][1]]]
    middle        = [for n in local.every : [for k in local.parts : max(middle_gained[n][k] - draining[n][k][1], least[1])]]
    bottom_gained = [for n in local.every : [for k in local.parts : water[n][k][2] + middle_gained[n][k] - middle[n][k] - taken[n][2]]]
    filling       = [for n in local.every : [for k in local.parts : (water[n][k][2] - least[2]) * per_span[2]]]
    arno = [for n in local.every : [for k in local.parts : dsmax * var.step / local.last *
      max(ds / ws * filling[n][k] + (1 - ds / ws) * pow(max((filling[n][k] - ws) * (1 / max(1 - ws, 1e-9)), 1e-12), c), 0)
    ]]
    bottom   = [for n in local.every : [for k in local.parts : max(bottom_gained[n][k] - arno[n][k], least[2])]]
    rising   = [for n in local.every : [for k in local.parts : max(bottom[n][k] - most[2], 0)]]
    climbing = [for n in local.every : [for k in local.parts : max(middle[n][k] + rising[n][k] - most[1], 0)]]
    spilled  = [for n in local.every : sum([for k in local.parts : max(top[n][k] + climbing[n][k] - most[0], 0)])]
    seeped   = [for n in local.every : sum([for k in local.parts : bottom_gained[n][k] - bottom[n][k]])]

    # The whole cell, in mm/d and mm. Plants cannot take what the soil does not hold.
    surface_runoff     = sum([for n in local.every : weight[n] * (excess[n] + spilled[n])]) / var.step
    baseflow           = sum([for n in local.every : weight[n] * max(seeped[n], 0)]) / var.step
    runoff             = surface_runoff + baseflow
    canopy_evaporation = sum([for n in local.every : weight[n] * dried[n]]) / var.step
    transpiration      = sum([for n in local.every : weight[n] * (drawn[n][0] + drawn[n][1] + drawn[n][2] + min(seeped[n], 0))]) / var.step
    soil_evaporation   = sum([for n in local.every : weight[n] * bared[n]]) / var.step
    evaporation        = canopy_evaporation + transpiration + soil_evaporation
    moisture1          = sum([for n in local.every : weight[n] * water[n][local.last][0]])
    moisture2          = sum([for n in local.every : weight[n] * water[n][local.last][1]])
    moisture3          = sum([for n in local.every : weight[n] * water[n][local.last][2]])
    canopy_water       = sum([for n in local.every : weight[n] * kept[n]])
    swe                = sum([for z in local.bands : areas[z] * (pack[z] + retained[z])])
  }

  next = {
    snow      = [for z in local.bands : pack[z]]
    meltwater = [for z in local.bands : retained[z]]
    canopy    = [for n in local.every : kept[n]]
    soil      = [for n in local.every : [for j in local.layers : water[n][local.last][j]]]
  }

  inflows  = [var.step * precipitation]
  outflows = [var.step * runoff, var.step * evaporation]
  storage = sum(concat(
    [for z in local.bands : areas[z] * (snow[z] + meltwater[z])],
    [for n in local.every : weight[n] * (canopy[n] + soil[n][0] + soil[n][1] + soil[n][2])],
  ))

  units = merge(
    { temperature = "degC", shortwave = "W/m2", longwave = "W/m2", ground_heat = "W/m2", vapour_pressure = "kPa", wind = "m/s", rarc = "s/m", rmin = "s/m", rgl = "W/m2" },
    { for name in concat(["precipitation", "dsmax", "ksat"], local.flows) : name => "mm/d" },
    { for name in concat(["initial_moisture", "snow", "meltwater", "canopy", "soil", "balance"], local.depths) : name => "mm" },
    { for name in ["depth1", "depth2", "depth3", "soil_roughness", "wind_height", "reference_height", "roughness", "displacement"] : name => "m" },
    var.bands > 1 ? { band_elevation = "m" } : { elevation = "m" },
  )
}
