"""Model adapters, and recording and replaying their replies."""
