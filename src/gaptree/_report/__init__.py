"""A result's blocks as a page, a workbook, a table or a picture."""

from gaptree._report.files import check_destination, write_report

__all__ = ["check_destination", "write_report"]
