"""Changing and checking what a database holds: amendments, copies and audits."""
