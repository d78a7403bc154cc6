# Problems with known solutions, all solved with the same defaults. Each is stated
# twice: in pure numbers, and in metres, seconds and kelvin. Run one with
# --target module.wave, say.

variable "seed" {
  default = 0
}

locals {
  # The length, duration, baseline and amplitude that each problem is stated in.
  units = {
    pure = { length = 1, duration = 1, baseline = 0, amplitude = 1 }
    si   = { length = 250, duration = 86400, baseline = 283.15, amplitude = 12 }
  }
}

output "errors" {
  value = {
    for name, runs in {
      poisson = module.poisson, helmholtz = module.helmholtz, wave = module.wave,
      layer   = module.layer, plume = module.plume,
    } : name => { for units, run in runs : units => run.error }
  }
}
