"""Estimators and statistics. Nothing here knows Spark."""
