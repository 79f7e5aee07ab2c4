"""An Inspect task whose solver needs no model. Each sample has a sandbox of its own."""

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import match
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.util import sandbox


@solver
def run_the_program() -> Solver:
    async def solve(state: TaskState, _generate: Generate) -> TaskState:
        result = await sandbox().exec(["python3", "/app/square.py", state.input_text])
        state.output.completion = result.stdout
        return state

    return solve


@task
def squares() -> Task:
    samples = [Sample(input=str(number), target=str(number**2)) for number in range(8)]
    return Task(samples, solver=run_the_program(), scorer=match(), sandbox=("e2b", "Dockerfile"))
