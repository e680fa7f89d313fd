"""Small edits that turn a refuted claim into one that the checker accepts."""
