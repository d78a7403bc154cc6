# Reference evaporation of FAO-56: Allen, Pereira, Raes and Smith (1998). Latitude is in degrees north,
# and shortwave is the incoming radiation, averaged over the whole day. Dew counts as no evaporation.

model "system" "penman_monteith" {
  inputs     = ["temperature_min", "temperature_max", "shortwave", "vapour_pressure", "wind", "latitude", "elevation"]
  step       = 1
  parameters = { albedo = 0.23, wind_height = 2 }

  terms = {
    season      = 2 * pi * day_of_year / 365
    declination = 0.409 * sin(season - 1.39)
    radians     = latitude * pi / 180
    sunset      = acos(min(max(-tan(radians) * tan(declination), -1), 1))
    # Radiation at the top of the atmosphere, MJ/m2/d.
    radiation = 1440 * 0.082 / pi * (1 + 0.033 * cos(season)) * (sunset * sin(radians) * sin(declination) + cos(radians) * cos(declination) * sin(sunset))

    average    = (temperature_min + temperature_max) / 2
    saturation = mean([for c in [temperature_min, temperature_max] : 0.6108 * exp(17.27 * c / (c + 237.3))])
    slope      = 4098 * 0.6108 * exp(17.27 * average / (average + 237.3)) / pow(average + 237.3, 2)
    gamma      = 0.000665 * 101.3 * pow(1 - 0.0065 * elevation / 293, 5.26)
    speed      = wind * 4.87 / log(67.8 * wind_height - 5.42)
    clearness  = min(max(shortwave / max((0.75 + 2e-5 * elevation) * radiation, 1e-6), 0.3), 1)
    emitted    = 4.903e-9 * mean([for c in [temperature_min, temperature_max] : pow(c + 273.16, 4)])
    net        = (1 - albedo) * shortwave - emitted * (0.34 - 0.14 * sqrt(vapour_pressure)) * (1.35 * clearness - 0.35)
    drying     = 900 * gamma * speed * (saturation - vapour_pressure) / (average + 273)
  }

  fluxes = { pet = max((0.408 * slope * net + drying) / (slope + gamma * (1 + 0.34 * speed)), 0) }

  units = {
    temperature_min = "degC", temperature_max = "degC", shortwave = "MJ/m2/d", vapour_pressure = "kPa"
    wind            = "m/s", elevation = "m", pet = "mm/d"
  }
}
