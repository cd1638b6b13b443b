# help(bnnoise.MCDropout) and help(bnnoise.MCDropoutRegressor) describe the settings.
_target_: bnnoise.methods.mcd.MCDropout
hidden: ${by_task:${paper_or_fair:[200,300],[128,128]},[64,64]}
activation: ${by_task:other_task,silu} # or relu
dropout: ${by_task:${paper_or_fair:0.7,0.2},0.01}
shared_masks: ${paper_or_fair:false,true}
learning_rate: ${by_task:${paper_or_fair:0.001,0.003},0.01}
batch_size: ${paper_or_fair:64,128}
epochs: ${by_task:${paper_or_fair:30,150},600}
validation: ${paper_or_fair:0.0,0.1}
patience: ${by_task:8,30}
loss: ${by_task:ce,other_task} # or flips, gce, smoothing
likelihood: ${by_task:other_task,gaussian} # or heteroscedastic, student, mixture
