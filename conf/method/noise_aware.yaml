_target_: bnnoise.audit.classifier.NoiseAware
samples: 50
