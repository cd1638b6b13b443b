# The stopping rule of loss=flips, without its likelihood.
_target_: bnnoise.study.flips_ablation.StoppingAlone
name: flips_stopping
