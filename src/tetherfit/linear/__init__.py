"""Linear least squares under constraints, and straight lines with error in both variables."""
