# help(bnnoise.Boosting) and help(bnnoise.BoostingRegressor) describe the settings.
_target_: bnnoise.methods.boosting.Boosting
learning_rate: 0.1
rounds: ${by_task:300,1000}
leaves: 31
validation: 0.1
patience: ${by_task:10,30}
likelihood: ${by_task:other_task,gaussian} # or heteroscedastic, student, mixture
