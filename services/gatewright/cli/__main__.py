"""Lets `python -m gatewright.cli` stand for `gatewright`."""

from gatewright.cli.main import main

main()
