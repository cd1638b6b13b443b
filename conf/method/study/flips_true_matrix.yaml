# loss=flips, told the matrix of the injected noise. It is a ceiling, and no method.
_target_: bnnoise.study.flips_ablation.TrueMatrix
name: flips_true_matrix
