# help(bnnoise.BayesByBackprop) and help(bnnoise.BayesByBackpropRegressor) describe the settings.
_target_: bnnoise.methods.bbb.BayesByBackprop
hidden: ${by_task:${paper_or_fair:[200],[128,128]},[64,64]}
activation: ${by_task:other_task,silu} # or relu
prior_sigma: ${by_task:${paper_or_fair:0.1,0.3},1.0}
initial_sigma: ${paper_or_fair:${.prior_sigma},0.01}
data_weight: ${paper_or_fair:0.7,1.0}
kl_weight: ${by_task:${paper_or_fair:0.3,1.0},0.1}
kl_per: ${paper_or_fair:weight,row}
learning_rate: ${by_task:${paper_or_fair:0.001,0.003},0.01}
batch_size: ${paper_or_fair:64,128}
epochs: ${by_task:${paper_or_fair:30,150},600}
validation: ${paper_or_fair:0.0,0.1}
patience: ${by_task:8,30}
loss: ${by_task:ce,other_task} # or flips, gce, smoothing
likelihood: ${by_task:other_task,gaussian} # or heteroscedastic, student, mixture
