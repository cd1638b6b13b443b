# @package _global_
# Noisy features, for the paper's three methods.
defaults:
  - /experiment/study/shared
  - _self_

tracking:
  experiment: study-features

hydra:
  sweeper:
    params:
      seed: range(3)
      noise.type: features
      noise.rate: 0.3
      method: mcd,bbb,vi
