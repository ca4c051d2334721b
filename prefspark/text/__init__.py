"""Scanning, signatures, features and sentiment. Nothing here knows Spark."""
