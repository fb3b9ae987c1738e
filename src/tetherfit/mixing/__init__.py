"""Water-mass and end-member mixing: the share of each source in each sample."""
