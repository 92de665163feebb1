"""The cheap saliency maps, TATU's distilled variant, and long documents."""
