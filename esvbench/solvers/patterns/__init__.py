"""MP-LIME: sets of players that keep the class, and lose it when any one member is dropped."""
