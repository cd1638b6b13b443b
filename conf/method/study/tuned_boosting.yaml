# The best of three settings on noisy held-out rows, with temperature scaling.
_target_: bnnoise.study.tuned_baseline.TunedBaseline
name: tuned_boosting
method:
  _target_: bnnoise.methods.boosting.Boosting
candidates: [{}, {leaves: 12}, {leaves: 4}]
