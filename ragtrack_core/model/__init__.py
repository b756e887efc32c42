"""The RAGTrack network, one file for each module of the paper, and its weights."""
