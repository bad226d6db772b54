"""Only here because the sample suite names it."""


def create(): ...
