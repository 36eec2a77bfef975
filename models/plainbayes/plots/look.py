"""Figures and colours in the plainbayes look."""

from plainbayes.quantity.drawing.look import PALE, look
from plainbayes.quantity.drawing.panels import panel, panels

__all__ = ["PALE", "look", "panel", "panels"]
