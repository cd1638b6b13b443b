# The likelihood of loss=flips, without its stopping rule.
_target_: bnnoise.study.flips_ablation.LikelihoodAlone
name: flips_likelihood
