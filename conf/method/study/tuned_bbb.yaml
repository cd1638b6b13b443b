# The best of three settings on noisy held-out rows, with temperature scaling.
_target_: bnnoise.study.tuned_baseline.TunedBaseline
name: tuned_bbb
method:
  _target_: bnnoise.methods.bbb.BayesByBackprop
candidates: [{}, {hidden: [32, 32]}, {kl_weight: 0.1}]
