# Takes `small` on from where the `small` recipe's first version left it, at a size that two CPU cores manage.
version: 1
start: small
steps: 1000
batch: 16
accumulate: 1
searches: 1
learning_rate: 1.2e-4
backbone_factor: 0.05
weight_decay: 0.05
warmup_steps: 30
freeze_batch_norm: true
text_dropout: 0.7
wrong_text: 0.05
light_passes: 1.0
windows: 0.8
one_stream: 0.8
exits: 0.1
set_weights:
  {voc: 0.1, coco: 0.27, ecssd: 0.1, pennfudan: 0.09, hit_uav: 0.06, msrs: 0.07, roadscene: 0.03, llvip: 0.02,
   halmstad: 0.02, mot15: 0.1, davis2016: 0.14}
