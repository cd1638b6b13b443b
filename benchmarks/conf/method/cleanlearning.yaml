_target_: clean_learning.CleanLearner
model: logistic # or trees, boosting
