"""`stuart --help` on two screens, and the form of each command's own page."""

from typing import Any

from typer.core import TyperCommand, TyperGroup, TyperOption

# In the order shown. Each summary fits one line at 80 columns.
SECTIONS = {
    "Every day": {
        "ask": "Turn a request into tested, committed code.",
        "chat": "Ask, question and correct, in one conversation.",
        "verify": "Gate the files on disk, in any git repository.",
        "adopt": "Start on an existing repository, and run its suite.",
        "init": "Start a project in this folder.",
        "editable": "Edit records in your editor, then gate and commit them.",
        "explain": "Answer a question from the code, citing records.",
        "queue": "Work on many asks side by side.",
        "review": "Summarise this branch by record, for a pull request.",
        "demo": "Watch a recorded ask. It needs no key and no network.",
    },
    "Read the code and its history": {
        "tree": "List the names in the project, a folder, module or class.",
        "show": "Print a record, module or file.",
        "search": "Find the records that best match.",
        "refs": "List what a record uses, and what uses it.",
        "why": "List the asks and assumptions that shaped a record.",
        "log": "Show the history of the project or of a record.",
        "stats": "Show from history whether the code is rotting.",
    },
    "The draft and commits": {
        "status": "Show the draft, and any change made on disk.",
        "diff": "Show the draft as a diff, or else a commit.",
        "test": "Run the checks, and the tests that the draft can affect.",
        "commit": "Gate the draft, and commit it if it is green.",
        "discard": "Drop the draft.",
        "revert": "Undo a commit, through the gate.",
        "merge": "Finish a git merge or rebase that stopped on stuart.db.",
        "run": "Run a command on the draft, in the sandbox.",
        "drafts": "List the named drafts.",
    },
    "Set up and upkeep": {
        "config": "Show the settings, or set one.",
        "doctor": "Examine the set-up, and say how to mend it.",
        "install": "Build the tests' environment.",
        "check": "Prove that the database is sound and the files equal it.",
        "import": "Take in existing code, untested.",
        "render": "Write the files from the database.",
        "forget": "Remove a secret from history and transcripts.",
    },
    "Other agents and experiments": {
        "hook": "Put the gate behind another agent, or before git's commits.",
        "mcp": "Serve the tools to another agent.",
        "acp": "Serve chat to an editor.",
        "tools": "List the tools through which code is read and changed.",
        "call": "Call one tool.",
        "eval": "Measure a model, or another agent, on hidden tests.",
        "evolve": "Let a model improve the prompts, and confirm the gain.",
    },
}
SUMMARIES = {name: text for section in SECTIONS.values() for name, text in section.items()}
_NAME_WIDTH = max(map(len, SUMMARIES))


class FrontPage(TyperGroup):
    """Plain text, with the commands before the options: Typer's boxes take a third screen."""

    def format_help(self, ctx: Any, formatter: Any) -> None:
        formatter.write_usage(ctx.command_path, "[OPTIONS] COMMAND, or stuart COMMAND --help")
        formatter.write_text(self.help)
        for title, section in SECTIONS.items():
            with formatter.section(title):
                rows = [(name.ljust(_NAME_WIDTH), text) for name, text in section.items()]
                formatter.write_dl(rows)
        with formatter.section("Options"):
            options = (param for param in self.get_params(ctx) if isinstance(param, TyperOption))
            formatter.write_dl([_row_of(option) for option in options])


def _row_of(option: TyperOption) -> tuple[str, str]:
    flags = f"{', '.join(option.opts)} {option.metavar or ''}".rstrip()
    # Typer's own words on completion run to three lines.
    return flags, (option.help or "").partition(", to copy")[0].rstrip(".") + "."


class CommandPage(TyperCommand):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        for param in self.get_params(ctx):
            # Typer would put <bool> after a flag, as if it took a value.
            if isinstance(param, TyperOption) and param.is_flag:
                param.metavar = ""
        super().format_help(ctx, formatter)
