"""What `import semsense` offers: the stages assembled, with no GNU Radio, file or socket."""
