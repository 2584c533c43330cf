"""What the report, the mail and the exports show, read from the store."""
