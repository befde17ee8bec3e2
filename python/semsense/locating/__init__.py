"""From an emitter's powers at the receivers to its place: prior, likelihood and calibration."""
