"""Claim a batch, compute it on some executor, commit it."""
