"""Sessions: a shell or a command in a running guest, with its input, output and status."""
