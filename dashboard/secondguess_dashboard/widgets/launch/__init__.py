"""The parts of the New analysis page."""
