"""Checks that mr and other engines read each other's Parquet. `.ci/tables` runs them."""
