"""Tables, queries and transactions: the only SQL in the product, apart from a user's source query."""
