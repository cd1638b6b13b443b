# @package _global_
# What a posterior is for. One class is held out, where a table has three or more.
defaults:
  - /experiment/study/shared
  - _self_

tracking:
  experiment: study-uncertainty

hydra:
  sweeper:
    params:
      seed: range(3)
      data.ood_classes: auto
      noise.rate: 0.3
      method: mlp,ensemble,mcd,bbb,laplace
