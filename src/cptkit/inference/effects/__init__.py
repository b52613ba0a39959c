"""How large a change is and whether it is real, on arrays."""
