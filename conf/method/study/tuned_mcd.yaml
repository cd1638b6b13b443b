# The best of three settings on noisy held-out rows, with temperature scaling.
_target_: bnnoise.study.tuned_baseline.TunedBaseline
name: tuned_mcd
method:
  _target_: bnnoise.methods.mcd.MCDropout
candidates: [{}, {hidden: [32, 32]}, {dropout: 0.5}]
