# help(bnnoise.NoiseAware) and help(bnnoise.NoiseAwareRegressor) describe the settings.
_target_: bnnoise.methods.noise_aware.NoiseAware
samples: ${by_task:50,other_task}
