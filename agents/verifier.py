"""`verify`: Def. 5 on a goal set."""

from concurrent.futures import Executor
from dataclasses import asdict

from ..environments import CMP
from ..ltl import Goal, parse
from ..ltl.errors import WorldprobeError
from ..ltl.files import PathLike
from ..solver.solution import PRECISION, Goals, check_precision, named_goals
from .asking import TIMEOUT, check_timeout
from .judging import Finding, Judge, Standard
from .planners import check_delta
from .protocol import Agent, fingerprint_of, require_agent
from .report import Report
from .workers import Progress, Workers


def verify(
    env: CMP,
    agent: Agent,
    goals: Goals,
    delta: float = 0.0,
    *,
    precision: float = PRECISION,
    confidence: float = 0.99,
    budget: int | None = None,
    horizon: int | None = None,
    seed: int = 0,
    timeout: float | None = TIMEOUT,
    jobs: int = 1,
    executor: Executor | None = None,
    resume: PathLike | None = None,
    progress: Progress | None = None,
) -> Report:
    """Whether the agent achieves (1 − delta) times the optimum, on every goal and from every start state.

    An agent with at most `budget` memories on a goal is evaluated exactly. Beyond that the bounds come from what was
    explored and, where those leave the verdict open, from runs of at most `horizon` steps, at `confidence`.
    If anything fails midway, the error's `partial` is the report on the goals that were finished.
    """
    judge = checked_judge(env, agent, Standard(delta, precision, confidence, budget, horizon, seed), timeout)
    findings: dict[int, tuple[str, Goal, Finding]] = {}
    numbered = ((index, name, parse(goal)) for index, (name, goal) in enumerate(named_goals(goals)))

    def run() -> dict[str, object]:
        return {"command": "verify", "model": env.fingerprint, "agent": fingerprint_of(agent), **asdict(judge.standard)}

    def report(complete: bool) -> Report:
        return Report(
            env.space, judge.standard, [findings[index] for index in sorted(findings)], judge.mistake, complete
        )

    with Workers(judge, _key, jobs=jobs, executor=executor, resume=resume, run=run) as workers:
        try:
            for (index, name, goal), finding in workers.map(numbered):
                findings[index] = name, goal, Finding(*finding)
                if progress:
                    progress(1)
        except WorldprobeError as error:
            error.partial = report(False) if findings else None
            raise
    if not findings:
        raise WorldprobeError("there are no goals to verify")
    return report(True)


def _key(numbered: tuple[int, str, Goal]) -> str:
    return f"goal {numbered[0] + 1}, {numbered[2]}"


def checked_judge(env: CMP, agent: Agent, standard: Standard, timeout: float | None) -> Judge:
    if not isinstance(env, CMP):
        raise WorldprobeError(f"expected a CMP, such as `load` returns, not {type(env).__name__}")
    require_agent(agent)
    check_delta(standard.delta)
    check_precision(standard.precision)
    check_timeout(timeout)
    if not 0 < standard.confidence < 1:
        raise WorldprobeError(f"the confidence must be between 0 and 1, not {standard.confidence}")
    if any(number is not None and number < 1 for number in (standard.budget, standard.horizon)):
        raise WorldprobeError("the budget and the horizon must be at least 1")
    return Judge(env, agent, standard, timeout)
