"""`python -m tarnlight`."""

from tarnlight.cli import main

raise SystemExit(main())
