"""The report frame, and the sockets that carry it."""
