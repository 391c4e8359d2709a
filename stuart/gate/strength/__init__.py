"""How much a green verdict says: mutants of the changed lines, and what no test holds."""
