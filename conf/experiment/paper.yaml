# @package _global_
# The paper's whole study: 270 runs.
protocol: paper

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      seed: range(5)
      method: mcd,bbb,vi
      noise.type: both,features,labels
      noise.rate: 0,0.1,0.2,0.3,0.4,0.5
