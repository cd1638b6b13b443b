# help(bnnoise.ResNet) describes the network and its settings.
_target_: bnnoise.ResNet
width: 128
blocks: 2
dropout: 0.2
