# help(bnnoise.SWAG) and help(bnnoise.SWAGRegressor) describe the settings.
_target_: bnnoise.methods.swag.SWAG
members: 30
sgd_rate: 0.05
snapshots: 20
apart: 25
hidden: ${by_task:[128,128],[64,64]}
activation: ${by_task:other_task,silu} # or relu
learning_rate: ${by_task:0.003,0.01}
batch_size: 128
epochs: ${by_task:150,600}
validation: 0.1
patience: ${by_task:8,30}
loss: ${by_task:ce,other_task} # or flips, gce, smoothing
likelihood: ${by_task:other_task,gaussian} # or heteroscedastic, student, mixture
