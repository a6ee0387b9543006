"""Foam, bubbles and spray."""


class Whitewater:
    froth: object = None
