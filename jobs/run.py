"""The spark-submit entry point. It takes the arguments of `prefspark`."""

from prefspark.cli import main

if __name__ == "__main__":
    main()
