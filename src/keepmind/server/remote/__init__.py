"""The server's end of `keepmind.connect`."""
