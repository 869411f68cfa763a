"""Array maths, written once for NumPy and CuPy. Knows nothing of graphs."""
