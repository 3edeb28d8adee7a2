"""Reading a YAML spec. Start with `load`: `document` parses the text and `schema` types it."""
