"""What the methods along covariates share."""
