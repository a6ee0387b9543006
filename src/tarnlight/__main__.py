"""`python -m tarnlight`."""

from tarnlight.cli import script

if __name__ == "__main__":
    raise SystemExit(script())
