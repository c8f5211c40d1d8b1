"""The pass over the samples, the pair classifiers and the model file."""
