"""report.html: one file that shows a run, offline."""

from uavloc.outputs.report.page import REPORT_FILE, Names, write_report

__all__ = ["REPORT_FILE", "Names", "write_report"]
