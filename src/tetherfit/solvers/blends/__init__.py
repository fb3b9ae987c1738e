"""The best non-negative blend of some columns, for each of very many targets."""
