"""The plain values that difdb's layers hand to one another."""
