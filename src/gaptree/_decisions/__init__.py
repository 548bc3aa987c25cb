"""From structure to decisions: delisting, source of volume, segments and market tests."""
