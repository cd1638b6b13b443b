_target_: own_parts.Blanking
corrupts: features
