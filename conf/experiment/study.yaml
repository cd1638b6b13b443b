# @package _global_
# The study of docs/benchmarks/findings.md, on every table in the folder data.path.
# It consists of the experiments in study/, each of which can be run alone too.
defaults:
  - study/shared
  - _self_

hydra:
  sweeper:
    params:
      experiment: study/labels,study/clean,study/features,study/few_rows,study/uncertainty
