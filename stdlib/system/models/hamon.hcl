# Potential evaporation of Hamon (1963), in the form that EXP-HYDRO uses. Latitude is in degrees north.

model "system" "hamon" {
  inputs     = ["temperature", "latitude"]
  step       = 1
  parameters = { coefficient = 29.8 }

  terms = {
    season      = 2 * pi * day_of_year / 365
    declination = 0.409 * sin(season - 1.39)
    radians     = latitude * pi / 180
    sunset      = acos(min(max(-tan(radians) * tan(declination), -1), 1))
    daylight    = 24 * sunset / pi
    saturation  = 0.611 * exp(17.3 * temperature / (temperature + 237.3))
  }

  fluxes = { pet = coefficient * daylight * saturation / (temperature + 273.2) }
  units  = { temperature = "degC", pet = "mm/d" }
}
