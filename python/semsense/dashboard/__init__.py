"""One web page that shows a site's history, up to the present."""
