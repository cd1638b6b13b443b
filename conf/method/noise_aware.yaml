_target_: bnnoise.methods.noise_aware.NoiseAware
samples: 50
