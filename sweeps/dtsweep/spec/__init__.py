"""Reading a YAML spec: `document` parses it, `schema` types it, and `load` does it all."""
