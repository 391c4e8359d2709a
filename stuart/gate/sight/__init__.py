"""Which tests cannot run here, why, and what would mend that."""
