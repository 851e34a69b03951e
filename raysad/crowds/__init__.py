"""The crowd detector: which paths do not fit their scene, and why. It needs no training."""
