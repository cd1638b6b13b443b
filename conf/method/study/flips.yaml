# MC dropout with loss=flips, whose parts the other flips_* files separate.
_target_: bnnoise.methods.mcd.MCDropout
name: flips
loss: flips
