"""Results: arrays over the explained rows, and one row's explanation as a view of them."""
