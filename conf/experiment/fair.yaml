# @package _global_
# The paper's study on equal terms.
defaults:
  - paper
  - _self_

protocol: fair
