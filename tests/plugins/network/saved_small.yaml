_target_: saved_nets.small
width: 8
