"""`python -m prefspark`."""

from prefspark.cli import main

main()
