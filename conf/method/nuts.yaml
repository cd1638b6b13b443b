# help(bnnoise.NUTS) and help(bnnoise.NUTSRegressor) describe the settings.
_target_: bnnoise.methods.nuts.NUTS
prior_sigma: 1.0
tune: 150
samples: 300
loss: ${by_task:ce,other_task} # or flips
likelihood: ${by_task:other_task,gaussian} # or heteroscedastic, student, mixture
