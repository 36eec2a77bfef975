"""Turn a formula and a table into matrices, keeping the training values for new data."""

from plainbayes.data.design.coding import Design, GroupTerm, Matrices
from plainbayes.data.design.crossings import empty_cell_notes
from plainbayes.data.design.learning import learn_design

__all__ = ["Design", "GroupTerm", "Matrices", "empty_cell_notes", "learn_design"]
