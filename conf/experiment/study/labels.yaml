# @package _global_
# Wrong labels: plain and tuned baselines, and loss=flips with its parts.
defaults:
  - /experiment/study/shared
  - _self_

tracking:
  experiment: study-labels

hydra:
  sweeper:
    params:
      seed: range(3)
      noise.rate: 0.3
      noise.labels: uniform,uneven
      method: "mlp,ensemble,mcd,bbb,vi,noise_aware,\
        study/tuned_mlp,study/tuned_ensemble,study/tuned_mcd,study/tuned_bbb,study/tuned_boosting,\
        study/flips,study/flips_likelihood,study/flips_stopping,study/flips_pilot,\
        study/flips_true_matrix"
