"""What is checked before any test runs."""
