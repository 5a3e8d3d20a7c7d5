"""Changes to the notebook's cells, which a model proposes and the user accepts or rejects."""
