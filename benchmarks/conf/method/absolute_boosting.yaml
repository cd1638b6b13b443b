_target_: sklearn.ensemble.HistGradientBoostingRegressor
loss: absolute_error
max_iter: 500
min_samples_leaf: 5
early_stopping: true
n_iter_no_change: 30
