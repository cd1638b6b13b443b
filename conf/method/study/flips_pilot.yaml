# The prediction of the pilot of loss=flips, with no network after it.
_target_: bnnoise.study.flips_ablation.PilotAlone
name: flips_pilot
