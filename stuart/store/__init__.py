"""`stuart.db`: tables and history."""
