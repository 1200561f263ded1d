"""A local page to sample, upload, parse and edit. It needs the `demo` extra."""
