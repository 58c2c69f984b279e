"""The quality benchmark: pluralrm beside its peers, on real and simulated ratings."""
