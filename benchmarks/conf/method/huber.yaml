_target_: sklearn.linear_model.HuberRegressor
max_iter: 1000
