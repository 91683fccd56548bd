"""Lets `python -m trodden_cli` stand in for `trodden`."""

from trodden_cli.main import main

raise SystemExit(main())
