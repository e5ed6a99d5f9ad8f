"""A fixture of every stored format, which every later release must open."""
