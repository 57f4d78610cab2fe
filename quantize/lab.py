import os


def K(name, default):
    v = os.environ.get("K_" + name)
    return default if v is None else type(default)(v)
