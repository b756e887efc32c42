# `base` on LasHeR with the authors' settings: 20 epochs of 15,000 samples.
# Pass --weights with their single-modality pretraining file or their checkpoint.
version: 1
start: base
steps: 18750
batch: 16
searches: 4
learning_rate: 1.0e-4
backbone_factor: 0.1
weight_decay: 1.0e-4
schedule: step
clip_norm: 0.1
average_weights: false
freeze_batch_norm: true
neighbour_weight: 0.0
text_dropout: 0.0
wrong_text: 0.0
frame_gap: 100
synthesis: 0.0
checkpoint_every: 500
validate_every: 2500
