"""`python -m inspector` is the `graph-inspector` command."""

from .cli import main

if __name__ == "__main__":
    main()
