"""Files to data frames."""
