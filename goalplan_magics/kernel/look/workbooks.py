"""Workbooks: their sheets, and the limits on reading them."""

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")


def is_workbook(path: str) -> bool:
    return path.lower().endswith(SUFFIXES)
