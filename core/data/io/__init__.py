"""One reader per file format, and the array cache. `reader.read_arrays` selects the reader."""
