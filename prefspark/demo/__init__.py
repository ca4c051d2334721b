"""A generated market with known answers, for the demo and the tests."""
