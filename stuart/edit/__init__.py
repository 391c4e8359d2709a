"""The editing operations. Each is pure: it returns an `Edit` or raises `Refused`."""
