"""The outbox, mail, the webhook and the heartbeat."""
