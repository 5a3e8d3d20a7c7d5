"""CSV, Parquet and JSON files and the sheets of workbooks, as tables for DuckDB."""
