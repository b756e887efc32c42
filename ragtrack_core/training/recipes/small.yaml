# Makes `small` from DINOv2 and the training packs, with the sizes and rates that made the shipped weights.
version: 1
start: dinov2
steps: 2028
batch: 96
learning_rate: 6.0e-4
backbone_factor: 0.05
weight_decay: 0.05
warmup_steps: 100
light_passes: 1.0
one_stream: 0.3
exits: 0.15
set_weights:
  {voc: 0.2, coco: 0.22, ecssd: 0.1, pennfudan: 0.07, hit_uav: 0.07, msrs: 0.08, roadscene: 0.05, llvip: 0.025,
   halmstad: 0.015, mot15: 0.1, davis2016: 0.07}
