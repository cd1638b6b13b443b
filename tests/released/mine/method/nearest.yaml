_target_: nearest.Nearest
sharpness: 2
