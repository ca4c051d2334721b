"""The stages. Each has functions from DataFrames to DataFrames, and a `run` that stores them."""
