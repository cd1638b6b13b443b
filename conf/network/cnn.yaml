# help(bnnoise.CNN) describes the network and its settings.
_target_: bnnoise.CNN
channels: 32
width: 128
dropout: 0.4
