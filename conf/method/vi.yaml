# help(bnnoise.MeanFieldVI) and help(bnnoise.MeanFieldVIRegressor) describe the settings.
_target_: bnnoise.methods.vi.MeanFieldVI
encoding: ${paper_or_fair:codes,scaled}
prior_sigma: ${paper_or_fair:10.0,1.0}
converge: ${by_task:${paper_or_fair:false,true},other_task}
steps: 20000
learning_rate: ${paper_or_fair:0.001,0.03}
batch_size: 1024
loss: ${by_task:ce,other_task} # or flips
likelihood: ${by_task:other_task,gaussian} # or heteroscedastic, student, mixture
