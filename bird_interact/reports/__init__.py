"""Reading runs: figures, tables, exports and the viewer."""
