"""Blind rating studies of saliency maps."""
