"""Tables, figures and documents for people to read."""
