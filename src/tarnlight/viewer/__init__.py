"""Plays a world in a browser."""

HOST, PORT = "127.0.0.1", 8765
