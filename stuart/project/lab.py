"""`eval` and `evolve`. They need no project, but use its settings if there is one."""

from __future__ import annotations

from typing import Literal

import stuart
from stuart.project.base import AnyPath, ProjectBase, path_or_none


class LabCommands(ProjectBase):
    def eval(
        self,
        problem_set: AnyPath | None = None,
        *,
        from_git: int | None = None,
        repo: AnyPath | None = None,
        agent: str | None = None,
        agent_timeout: float = 1800,
        allow_install: bool = False,
        baseline: Literal["whole-files", "plain"] | None = None,
        limit: int | None = None,
        seed: int = 0,
        workers: int | None = None,
        scheduler: str | None = None,
        out: AnyPath | None = None,
        resume: bool = False,
        pad: int = 0,
        profile: AnyPath | None = None,
        backend: str | None = None,
        model: str | None = None,
        temperature: float | None = None,
        max_steps: int = 200,
        max_tokens: int | None = None,
        max_cost: float | None = None,
        max_total_cost: float | None = None,
    ) -> stuart.EvalResult:
        """Measure a model and its prompts, or another `agent`, on problems with hidden tests.

        `from_git` makes that many problems from the commits of `repo`, or of this repository.
        """
        from stuart.lab.commands import RunOptions, run_eval
        from stuart.lab.other_agent import OtherAgent
        from stuart.settings import load, model_flags

        options = RunOptions(
            problem_set=path_or_none(problem_set),
            limit=limit,
            seed=seed,
            workers=workers,
            scheduler=scheduler,
            out=path_or_none(out),
            resume=resume,
            pad=pad,
            profile=path_or_none(profile),
            max_steps=max_steps,
            max_total_cost=max_total_cost,
            baseline=baseline,
            agent=None if agent is None else OtherAgent(command=agent, timeout=agent_timeout),
            allow_install=allow_install,
            from_git=from_git,
            repo=path_or_none(repo),
        )
        flags = model_flags(backend, model, temperature, max_tokens, max_cost)
        settings = load(self._layout_if_any(), flags)
        return run_eval(settings, self._path, self._events, options)

    def evolve(
        self,
        problem_set: AnyPath | None = None,
        *,
        generations: int = 5,
        selection: Literal["best", "score_prop", "random", "latest"] = "score_prop",
        held_out: int | None = None,
        limit: int | None = None,
        seed: int = 0,
        workers: int | None = None,
        scheduler: str | None = None,
        out: AnyPath | None = None,
        resume: bool = False,
        pad: int = 0,
        profile: AnyPath | None = None,
        backend: str | None = None,
        model: str | None = None,
        temperature: float | None = None,
        max_steps: int = 200,
        max_tokens: int | None = None,
        max_cost: float | None = None,
        max_total_cost: float | None = None,
    ) -> stuart.EvolveResult:
        """Let a model improve the prompts, and confirm the gain on unseen problems."""
        from stuart.lab.commands import RunOptions, run_evolve
        from stuart.settings import load, model_flags

        options = RunOptions(
            problem_set=path_or_none(problem_set),
            limit=limit,
            seed=seed,
            workers=workers,
            scheduler=scheduler,
            out=path_or_none(out),
            resume=resume,
            pad=pad,
            profile=path_or_none(profile),
            max_steps=max_steps,
            max_total_cost=max_total_cost,
            held_out=held_out,
        )
        flags = model_flags(backend, model, temperature, max_tokens, max_cost)
        settings = load(self._layout_if_any(), flags)
        return run_evolve(settings, self._path, self._events, options, generations, selection)
