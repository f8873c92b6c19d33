from support.viewer import browser, page  # noqa: F401
