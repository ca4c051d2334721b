"""Reading review files into Arrow batches. Nothing here knows Spark."""
