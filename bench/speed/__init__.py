"""Speed of training and scoring beside PyTorch and ONNX Runtime."""
