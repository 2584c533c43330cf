"""Alembic's entry point. batchfc supplies the connection, inside a transaction of its own."""

from alembic import context

context.configure(**context.config.attributes, render_as_batch=True, transactional_ddl=True)
context.run_migrations()
