"""Plain training against TATU, on the tasks of the TATU paper or stand-ins for them."""
