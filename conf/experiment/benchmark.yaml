# @package _global_
# Every table in the folder data.path, with every method but nuts, which is slow on large tables.
protocol: fair

data:
  path: tables
  target: class
  train_size: 5000

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      seed: range(3)
      method: mcd,bbb,vi,vi_fullrank,vi_hierarchical,laplace,ensemble,noise_aware,mlp,boosting
      noise.type: labels,features
      noise.rate: 0,0.2,0.4
