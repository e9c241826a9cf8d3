"""The toy environments never change, so their runs may share programs as the kit's own do."""

from ocued_kit.experiment import plan
from ocued_kit.settings import is_built_in


def share_programs():
    plan.is_built_in = lambda code: is_built_in(code) or code.__module__ in ("toy", "ladder")
