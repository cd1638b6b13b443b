# @package _global_
# No injected noise: what the methods reach, and what a noise model costs.
defaults:
  - /experiment/study/shared
  - _self_

tracking:
  experiment: study-clean

hydra:
  sweeper:
    params:
      seed: range(3)
      method: mlp,ensemble,mcd,bbb,vi,noise_aware,study/flips
