"""From where a source is to a table of cells: files, downloads and queries. It stores nothing."""
