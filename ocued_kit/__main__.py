"""`python -m ocued_kit` is the `ocued` command."""

from ocued_kit.cli import main

main()
