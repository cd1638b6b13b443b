_target_: own_parts.misses
better: lower
cost: 10
