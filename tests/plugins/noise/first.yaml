_target_: own_parts.to_one_class
label: 0
