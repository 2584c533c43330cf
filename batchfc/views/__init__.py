"""What the report, the mail and the exports show, read from the store. Those only render it, and none runs a model."""
