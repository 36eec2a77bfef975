"""Read tables as people save them, and write files safely."""

from plainbayes.data.files.table import FileTable, open_table, read_table
from plainbayes.data.files.writing import atomic_path, write_table

__all__ = ["FileTable", "atomic_path", "open_table", "read_table", "write_table"]
