"""From clips to the differences in distance between an emitter and its receivers."""
