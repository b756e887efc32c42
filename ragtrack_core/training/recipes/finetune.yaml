# A short adaptation of `small` to your own labelled recording; minutes on a CPU.
version: 1
start: small
steps: 80
batch: 4
learning_rate: 1.5e-4
backbone_factor: 0.05
weight_decay: 0.05
warmup_steps: 8
freeze_batch_norm: true
frame_gap: 60
synthesis: 0.3
checkpoint_every: 20
