"""Many asks at once, each in a named draft, landed through the gate."""
