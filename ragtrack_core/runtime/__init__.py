"""Running the network fast: folding, precision, CUDA graphs, compilation and export."""
