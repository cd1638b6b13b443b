_target_: torch_methods.Plain
