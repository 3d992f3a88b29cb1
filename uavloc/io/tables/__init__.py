"""The one reader of users' tables, as people, loggers and spreadsheets save them."""

from uavloc.io.tables.reader import read_table
from uavloc.io.tables.table import Table

__all__ = ["Table", "read_table"]
