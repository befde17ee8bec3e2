"""From reports to emitters: collect by interval, decode, locate, write."""
