"""Checks the table commands at full size."""
