"""The facades that users call."""
