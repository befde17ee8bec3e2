"""Opens what a site names: its model, its recordings, and the places that those hold."""

from semsense.inputs.places import lat_lons, lay_out, require_positions
from semsense.inputs.sources import files_read, open_model, open_source

__all__ = ["files_read", "lat_lons", "lay_out", "open_model", "open_source", "require_positions"]
