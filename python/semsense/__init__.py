"""Count and locate radio emitters from reports of a few bytes."""
