# The best of three settings on noisy held-out rows, with temperature scaling.
_target_: bnnoise.study.tuned_baseline.TunedBaseline
name: tuned_ensemble
method:
  _target_: bnnoise.methods.ensemble.DeepEnsemble
candidates: [{}, {hidden: [32, 32]}, {learning_rate: 0.001}]
