# Potential evaporation of Oudin and others (2005). Latitude is in degrees north.

model "system" "oudin" {
  inputs     = ["temperature", "latitude"]
  step       = 1
  parameters = { offset = 5, divisor = 100 }

  terms = {
    season      = 2 * pi * day_of_year / 365
    declination = 0.409 * sin(season - 1.39)
    radians     = latitude * pi / 180
    sunset      = acos(min(max(-tan(radians) * tan(declination), -1), 1))
    # Radiation at the top of the atmosphere, MJ/m2/d.
    radiation = 1440 * 0.082 / pi * (1 + 0.033 * cos(season)) * (sunset * sin(radians) * sin(declination) + cos(radians) * cos(declination) * sin(sunset))
  }

  fluxes = { pet = radiation * max(temperature + offset, 0) / (divisor * (2.501 - 0.002361 * temperature)) }
  units  = { temperature = "degC", pet = "mm/d" }
}
