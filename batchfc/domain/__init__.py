"""The types that stages pass to one another. None of them needs a database."""
