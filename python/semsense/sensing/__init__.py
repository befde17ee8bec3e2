"""What one receiver can tell alone: occupancy, modulation, and the signals in a recording."""
