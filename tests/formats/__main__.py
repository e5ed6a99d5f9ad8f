"""`python -m tests.formats` adds a fixture for each format number that has none. It rewrites nothing."""

from tests.formats.writers import FIXTURES, add_missing

for folder in add_missing(FIXTURES):
    print(f"added {folder.name}")
