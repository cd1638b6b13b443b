"""Tables in, a `Dataset` out; splitting; encoding."""
