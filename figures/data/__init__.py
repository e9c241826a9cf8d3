"""The tables behind the figures. This file lets them be installed, as `ocued_kit.figure_data`."""
