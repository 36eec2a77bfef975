"""Reading and writing tables, for users who want no model."""

from plainbayes.data.files import open_table, read_table, write_table

__all__ = ["open_table", "read_table", "write_table"]
