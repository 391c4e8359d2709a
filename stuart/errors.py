"""Expected failures. Each message is one line that names the cause and a way forward."""


class StuartError(Exception):
    """A problem that the user can fix: by default, one of usage or set-up."""

    exit_code = 2

    def __init__(self, problem: str = "", remedy: str = "") -> None:
        """`stuart doctor` shows the two separately. Elsewhere, `problem` may hold both."""
        super().__init__(f"{problem} {remedy}" if remedy else problem)
        self.problem, self.remedy = problem, remedy


class Refused(StuartError):
    """A valid request that Stuart will not carry out. Nothing was changed."""

    exit_code = 1


class ModelError(StuartError):
    """The model server failed."""

    exit_code = 3


class ProfileFault(StuartError):
    """A profile's template or code failed."""
