"""Looks: reading data, code, cells and files for a model, without running any of its Python."""
