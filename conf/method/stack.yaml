_target_: bnnoise.methods.stack.Stack
