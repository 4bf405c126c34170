"""Linear-LIME and MP-LIME on games."""
