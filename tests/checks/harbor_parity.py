"""The same task folders under real Harbor on Podman and under evalkit. Run as root; it takes minutes.

python -m tests.checks.harbor_parity FOLDER

FOLDER keeps the tasks and Harbor's jobs, so a second run has Harbor do only what is left.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import evalkit as ek
from tests.support.harbor_tasks import CASES, HARBOR_ENV, HARBOR_RUN, outcomes, write_case

# Harbor spends seconds of the agent's time on uploading the solution, and one task allows a single second.
MULTIPLIERS = {1: [name for name in CASES if name != "agent-timeout"], 50: ["agent-timeout"]}
NEVER_STARTED = ("EnvironmentStartTimeoutError", "RuntimeError", "CancelledError")
ROUNDS = 4  # on a busy machine, Harbor may give up on Podman before a trial or a whole job starts


def harbor(tasks, agent, jobs):
    for multiplier, names in [*MULTIPLIERS.items()] * ROUNDS:
        if left := [name for name in names if name not in finished(jobs / f"x{multiplier}" / agent)]:
            options = ["-p", tasks, "-a", agent, "-e", "podman", "-o", jobs / f"x{multiplier}" / agent]
            options += [f"--timeout-multiplier={multiplier}", *(f"--include-task-name={one}" for one in left)]
            subprocess.run([*HARBOR_RUN, *options], env=os.environ | HARBOR_ENV)
    return {name: finished(jobs / f"x{m}" / agent).get(name) for m in MULTIPLIERS for name in MULTIPLIERS[m]}


def finished(jobs):
    trials = [trial for job in sorted(jobs.glob("*")) for trial in outcomes(job).items()]
    return {name: outcome for name, outcome in trials if outcome[1] not in NEVER_STARTED}


def evalkit(tasks, agent, sandbox):
    found = {}
    for multiplier, names in MULTIPLIERS.items():
        chosen = ek.load_tasks(
            tasks, tasks=[one for one in names if sandbox == "podman" or not CASES[one].container]
        )
        with tempfile.TemporaryDirectory() as out:
            ek.run(chosen, agent, sandbox=sandbox, concurrency=3, timeout_multiplier=multiplier, out=out)
            found |= outcomes(out)
    return found


def main(folder):
    for name in CASES:
        if not (folder / "tasks" / name).exists():
            write_case(folder / "tasks", name)
    theirs = {agent: harbor(folder / "tasks", agent, folder / "harbor") for agent in ("oracle", "nop")}
    differences = 0
    for agent, expected in theirs.items():
        results = {sandbox: evalkit(folder / "tasks", agent, sandbox) for sandbox in ("podman", "bwrap")}
        results["what the tests expect"] = {name: getattr(case, agent) for name, case in CASES.items()}
        for label, ours in results.items():
            wrong = [name for name in ours if ours[name] != expected.get(name)]
            print(f"{agent}, {label}: {len(ours) - len(wrong)} of {len(ours)} as under Harbor")
            for name in wrong:
                print(f"  {name}: {ours[name]} against Harbor's {expected.get(name)}")
            differences += len(wrong)
    return bool(differences)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve()))
