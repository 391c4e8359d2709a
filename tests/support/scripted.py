"""Scripted asks through the library, with no server."""

from stuart import Call, Project, Reply
from stuart.errors import ModelError
from stuart.llm.repair import with_ids
from tests.support.asking import script

ROLES = ("planner", "architect", "tester", "coder", "reflector", "supervisor", "refactorer")


class Scripted:
    """Each role's replies in order. An exception among them is raised."""

    def __init__(self, replies):
        self._replies = {role: list(own) for role, own in replies.items()}
        self.requests = []

    def complete(self, request):
        self.requests.append(request)
        if not self._replies.get(request.role):
            raise ModelError(f"No reply is left for the {request.role}.")
        reply = self._replies[request.role].pop(0)
        if isinstance(reply, BaseException):
            raise reply
        if isinstance(reply, str):
            return Reply(text=reply)
        return Reply(with_ids((Call(*call) for call in reply), request))

    @property
    def roles(self):
        return [request.role for request in self.requests]

    def told(self, role):
        """The whole text of the role's last request."""
        request = [request for request in self.requests if request.role == role][-1]
        return "\n".join([request.system, *(message.text for message in request.messages)])


def asked(root, *, allow_install=False, **given):
    """`given` are roles' replies, and options of the ask. Returns the result and the model."""
    model = Scripted(script(**{role: given.pop(role) for role in ROLES if role in given}))
    with Project.open(root, allow_install=allow_install) as project:
        return project.ask("add a discount", model=model, **given), model
