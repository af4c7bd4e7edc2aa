"""What every check is built from: the arithmetics, the map, the shared tests and the result."""
