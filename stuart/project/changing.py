"""`ask`, `explain`, `editable` and `demo`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import stuart
from stuart.errors import StuartError
from stuart.events import Emit, ignore
from stuart.layout import read_text
from stuart.project.base import NOBODY, AnyPath, ProjectBase, name_or_object, path_or_none
from stuart.wording import on_draft


class ChangingCommands(ProjectBase):
    def ask(
        self,
        text: str = "",
        *,
        file: AnyPath | None = None,
        with_names: Sequence[str] = (),
        checks: Sequence[str] = (),
        iterations: int | None = None,
        samples: int | None = None,
        refactor: bool = False,
        thorough: bool = False,
        plan_only: bool = False,
        commit: bool = True,
        resume: bool = False,
        interactive: bool = False,
        allow_test_changes: bool = False,
        allow_install: bool = False,
        backend: str | None = None,
        model: stuart.Model | str | None = None,
        temperature: float | None = None,
        max_steps: int = 200,
        max_tokens: int | None = None,
        max_cost: float | None = None,
        profile: AnyPath | None = None,
        record: AnyPath | None = None,
        replay: AnyPath | None = None,
        continue_: bool = False,
        issue: int | None = None,
        pr: bool = False,
    ) -> stuart.AskResult:
        """Turn a request into tested code. `model` is a model's name, or an object of your own.

        With `continue_`, it follows the last ask, and amends the draft if there is one.
        `issue` is the number of one on GitHub. With `pr`, a commit is pushed for a pull request.
        """
        from stuart.agent import pipeline
        from stuart.agent.options import AskOptions
        from stuart.llm.connect import choose_model
        from stuart.settings import model_flags

        if isinstance(with_names, str) or isinstance(checks, str):
            raise StuartError('Give with_names and checks as lists, such as ["python app.py"].')
        if pr and (plan_only or not commit):
            raise StuartError("--pr needs a commit. Give it later, with --resume.")
        options = AskOptions(
            with_names=with_names,
            checks=checks,
            iterations=iterations,
            samples=samples,
            max_steps=max_steps,
            refactor=refactor,
            thorough=thorough,
            plan_only=plan_only,
            commit=commit,
            resume=resume,
            interactive=interactive,
            profile=path_or_none(profile),
            follow_up=continue_,
            side_by_side=isinstance(model, str | None) and not (record or replay),
        )
        name, own = name_or_object(model)
        person, events = self._person.allowing(allow_test_changes, allow_install), self._events
        flags = model_flags(backend, name, temperature, max_tokens, max_cost)
        with self._using(flags) as workspace:
            model = choose_model(
                workspace.settings, events, own, path_or_none(record), path_or_none(replay), resume
            )
            if file:
                text = f"{text}\n\n{read_text(Path(file))}".strip()
            elif not (text or resume) and issue is None:
                text = person.enter_request()
            if issue is not None:
                from stuart.github.issues import issue_request

                text = f"{text}\n\n{issue_request(self.root, issue, events)}".strip()
            run = partial(pipeline.ask, workspace, text, model, events, options, person)
            if not pr:
                return run()
            from stuart.github.pull_requests import with_pull_request

            return with_pull_request(workspace, text, run)

    def explain(
        self,
        question: str,
        *,
        continue_: bool = False,
        backend: str | None = None,
        model: stuart.Model | str | None = None,
        max_cost: float | None = None,
        record: AnyPath | None = None,
        replay: AnyPath | None = None,
    ) -> stuart.ExplainResult:
        """Answer a question from the code, citing records. Nothing is changed."""
        from stuart.agent.explaining import explain
        from stuart.llm.connect import choose_model
        from stuart.settings import model_flags

        name, own = name_or_object(model)
        with self._using(model_flags(backend, name, max_cost=max_cost)) as workspace:
            files = path_or_none(record), path_or_none(replay)
            model = choose_model(workspace.settings, self._events, own, *files, resume=False)
            return explain(workspace, question, model, self._events, follow_up=continue_)

    def editable(
        self,
        names: str | Sequence[str] = (),
        *,
        message: str = "",
        watch: bool = False,
        resume: bool = False,
        commit: bool = True,
        allow_test_changes: bool = False,
        quiet: bool = False,
        conflicts: bool = False,
    ) -> stuart.EditableResult:
        """Open code in the person's editor, and commit the edit. `quiet` keeps it off stdout.

        `conflicts` opens those of the draft instead, and commits nothing.
        """
        from stuart.editable.applying import EditOptions
        from stuart.editable.conflicts import resolve
        from stuart.editable.round_trip import round_trip

        # While watching, the terminal may be the editor's, so nothing is asked.
        asked = NOBODY.allowing(self._allow_test_changes) if watch else self._person
        options = EditOptions(message, commit, asked.allowing(allow_test_changes).approve_tests)
        names = [names] if isinstance(names, str) else names
        with self._using() as workspace:
            if conflicts:
                result = resolve(workspace, self._person, quiet=quiet)
            else:
                result = round_trip(
                    workspace, names, options, self._person, watch=watch, resume=resume, quiet=quiet
                )
        text, error = (on_draft(advice, self._draft) for advice in (result.text, result.error))
        return replace(result, text=text, error=error)

    @classmethod
    def demo(cls, folder: AnyPath = "stuart-demo", *, on_event: Emit = ignore) -> stuart.DemoResult:
        """Make a small project in a new folder, and run an ask on it from recorded replies."""
        from stuart import demo

        with cls(demo.set_up(Path(folder)), on_event=on_event) as project:
            on_event(demo.DemoStarted(demo.ASK))
            result = project.ask(demo.ASK, replay=demo.RECORDING)
            return demo.DemoResult(**vars(result), root=project.root)
