"""Regression of items' rates and mean effects. Only `formulas` and `binomial` are slow to import."""
