"""Stuart: code as small records, changed through tools, gated by tests."""

from importlib import import_module

from stuart.errors import ModelError as ModelError, Refused as Refused, StuartError as StuartError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from stuart.agent.events import (
        Assumed as Assumed,
        PlanProgress as PlanProgress,
        Remark as Remark,
        Replied as Replied,
        ToolUsed as ToolUsed,
        TurnStarted as TurnStarted,
    )
    from stuart.agent.explaining import ExplainResult as ExplainResult
    from stuart.agent.options import AskResult as AskResult
    from stuart.config import ConfigResult as ConfigResult
    from stuart.demo import DemoResult as DemoResult, DemoStarted as DemoStarted
    from stuart.doctor import DoctorResult as DoctorResult
    from stuart.editable.applying import EditableResult as EditableResult
    from stuart.editable.round_trip import SaveHandled as SaveHandled
    from stuart.events import (
        Event as Event,
        Notice as Notice,
        Progress as Progress,
        Step as Step,
        SuiteRan as SuiteRan,
    )
    from stuart.execution.processes import CommandResult as CommandResult
    from stuart.lab.events import (
        GenerationJudged as GenerationJudged,
        ProblemAttempted as ProblemAttempted,
    )
    from stuart.lab.results import EvalResult as EvalResult, EvolveResult as EvolveResult
    from stuart.llm.messages import (
        Call as Call,
        Model as Model,
        Reply as Reply,
        Request as Request,
        Said as Said,
        ToolSpec as ToolSpec,
        Writing as Writing,
    )
    from stuart.person import Person as Person
    from stuart.project import Project as Project
    from stuart.project.chat import Chat as Chat, ChatReply as ChatReply
    from stuart.project.hook_result import HookResult as HookResult
    from stuart.queue.backlog import QueuedAsk as QueuedAsk
    from stuart.queue.drafts import DraftsResult as DraftsResult
    from stuart.queue.results import QueueProgress as QueueProgress, QueueResult as QueueResult
    from stuart.results import Result as Result, ToolResult as ToolResult
    from stuart.review.stats import StatsResult as StatsResult
    from stuart.review.summary import ReviewResult as ReviewResult
    from stuart.store.details import AskUsage as AskUsage
    from stuart.sync.importing import ImportResult as ImportResult
    from stuart.sync.rendering import RenderResult as RenderResult
    from stuart.team.finishing import MergeResult as MergeResult
    from stuart.tools.drafting import DiffResult as DiffResult, DiscardResult as DiscardResult
    from stuart.tools.reading import (
        RefsResult as RefsResult,
        SearchResult as SearchResult,
        ShowResult as ShowResult,
        TreeResult as TreeResult,
    )
    from stuart.tools.registry import ToolsResult as ToolsResult
    from stuart.workspace.dependencies.installing import InstallResult as InstallResult
    from stuart.workspace.forgetting import ForgetResult as ForgetResult
    from stuart.workspace.gate_results import CommitResult as CommitResult, GateResult as GateResult
    from stuart.workspace.log import LogResult as LogResult
    from stuart.workspace.status import CheckResult as CheckResult, StatusResult as StatusResult
    from stuart.workspace.verifying import VerifyResult as VerifyResult
    from stuart.workspace.why import WhyResult as WhyResult

_NAMES_BY_MODULE = {
    "agent.events": "Assumed PlanProgress Remark Replied ToolUsed TurnStarted",
    "agent.explaining": "ExplainResult",
    "agent.options": "AskResult",
    "config": "ConfigResult",
    "demo": "DemoResult DemoStarted",
    "doctor": "DoctorResult",
    "editable.round_trip": "SaveHandled",
    "editable.applying": "EditableResult",
    "events": "Event Notice Progress Step SuiteRan",
    "execution.processes": "CommandResult",
    "lab.events": "GenerationJudged ProblemAttempted",
    "lab.results": "EvalResult EvolveResult",
    "llm.messages": "Call Model Reply Request Said ToolSpec Writing",
    "person": "Person",
    "project": "Project",
    "project.chat": "Chat ChatReply",
    "project.hook_result": "HookResult",
    "queue.backlog": "QueuedAsk",
    "queue.drafts": "DraftsResult",
    "queue.results": "QueueProgress QueueResult",
    "results": "Result ToolResult",
    "review.stats": "StatsResult",
    "review.summary": "ReviewResult",
    "store.details": "AskUsage",
    "sync.importing": "ImportResult",
    "sync.rendering": "RenderResult",
    "team.finishing": "MergeResult",
    "tools.drafting": "DiffResult DiscardResult",
    "tools.reading": "RefsResult SearchResult ShowResult TreeResult",
    "tools.registry": "ToolsResult",
    "workspace.dependencies.installing": "InstallResult",
    "workspace.forgetting": "ForgetResult",
    "workspace.log": "LogResult",
    "workspace.gate_results": "CommitResult GateResult",
    "workspace.status": "CheckResult StatusResult",
    "workspace.verifying": "VerifyResult",
    "workspace.why": "WhyResult",
}
_HOMES = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names.split()}
if not TYPE_CHECKING:
    # Hidden from type checkers, which take the names from the imports above and report any other.
    __all__ = sorted(["ModelError", "Refused", "StuartError", *_HOMES])

    def __getattr__(name: str) -> object:
        """Import on first use, so that `import stuart` costs almost nothing."""
        if name not in _HOMES:
            raise AttributeError(f"module 'stuart' has no attribute {name!r}")
        return getattr(import_module(f"stuart.{_HOMES[name]}"), name)
