"""The HTML pages of a verdict and of a comparison, with their templates."""
