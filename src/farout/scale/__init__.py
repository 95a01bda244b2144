"""Tables larger than memory or than one machine: the same kernels, a part at a time."""
