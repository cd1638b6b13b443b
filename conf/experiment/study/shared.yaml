# @package _global_
# What all parts of the study have in common.
protocol: fair

data:
  path: tables
  target: class
  train_size: 3000

noise:
  type: labels

hydra:
  mode: MULTIRUN
