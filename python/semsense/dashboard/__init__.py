"""One web page that shows a site, live or from a saved run."""
