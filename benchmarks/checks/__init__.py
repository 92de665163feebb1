"""How often `check` fails two equally good models, and how often it catches a real loss."""
