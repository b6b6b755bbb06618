"""What neural networks are built from: layers, kernels, graphs, devices and weights."""
