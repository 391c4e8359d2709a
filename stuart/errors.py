"""Expected failures. Each message is one line that names the cause and a way forward."""


class StuartError(Exception):
    """A problem that the user can fix: by default, one of usage or set-up."""

    exit_code = 2


class Refused(StuartError):
    """A valid request that Stuart will not carry out. Nothing was changed."""

    exit_code = 1


class ModelError(StuartError):
    """The model server failed."""

    exit_code = 3
