# @package _global_
# The paper's three methods on 200 training rows.
defaults:
  - /experiment/study/shared
  - _self_

tracking:
  experiment: study-few-rows

hydra:
  sweeper:
    params:
      seed: range(3)
      data.train_size: 200
      noise.rate: 0,0.3
      method: mcd,bbb,vi
