"""Writing files whole or not at all, for no more readers than they should have, and noticing damage."""
