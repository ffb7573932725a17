"""Identification of a file's arrays as fields, coordinates and parameters. The entry is `reader.read_contents`."""
