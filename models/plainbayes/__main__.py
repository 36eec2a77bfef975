"""`python -m plainbayes` is the `plainbayes` command."""

from plainbayes.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
