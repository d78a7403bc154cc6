# Potential evaporation of Hargreaves and Samani (1985). Latitude is in degrees north.

model "system" "hargreaves" {
  inputs     = ["temperature_min", "temperature_max", "latitude"]
  step       = 1
  parameters = { coefficient = 0.0023 }

  terms = {
    average     = (temperature_min + temperature_max) / 2
    season      = 2 * pi * day_of_year / 365
    declination = 0.409 * sin(season - 1.39)
    radians     = latitude * pi / 180
    sunset      = acos(min(max(-tan(radians) * tan(declination), -1), 1))
    # Radiation at the top of the atmosphere, MJ/m2/d.
    radiation = 1440 * 0.082 / pi * (1 + 0.033 * cos(season)) * (sunset * sin(radians) * sin(declination) + cos(radians) * cos(declination) * sin(sunset))
  }

  fluxes = {
    pet = coefficient * max(average + 17.8, 0) * sqrt(max(temperature_max - temperature_min, 0)) * radiation / (2.501 - 0.002361 * average)
  }

  units = { temperature_min = "degC", temperature_max = "degC", pet = "mm/d" }
}
