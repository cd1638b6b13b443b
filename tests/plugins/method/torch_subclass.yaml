_target_: torch_methods.Subclass
