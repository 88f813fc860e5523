"""Exported tasks under real Harbor, beside the suites themselves under evalkit. Run as root.

python -m tests.checks.harbor_export FOLDER

EVALKIT_DATA must hold Context-Bench. DABstep is the tests' stand-in unless EVALKIT_DATA has payments.csv.
Harbor gets evalkit's agents through the wrapper, so this checks that too, against a scripted model.
"""

import fcntl
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import evalkit as ek
from evalkit.harbor import run_with_harbor
from evalkit.sandboxes import prepare
from tests.support.dabstep import write_dabstep
from tests.support.engines import BASE_IMAGE
from tests.support.harbor_tasks import OFFLINE, outcomes
from tests.support.model_server import ModelServer, Raw, call, script

IMAGE = "localhost/evalkit-test-pandas"
WORDINGS = ["{key}", "The answer is {key}.", "no idea", "{lower}\nsecond line", "{key} or Jane Doe", "-{key}"]
VARIED = "tests.checks.harbor_export:varied"


def varied(episode):
    """Right, nearly right and wrong answers, the same under either tool."""
    answers = json.loads(Path(os.environ["ANSWERS"]).read_text())
    episode.sandbox.write(episode.answer_file, answers[episode.instruction.strip()])


def waits(episode):
    Path(os.environ["STARTED"]).touch()
    episode.bash("sleep 600")


def build_image(folder):
    """The base with pip and pandas, so that an export's `pip install pandas` needs no network."""
    install = ["pip", "install", "-q", "--python-version=3.11", f"--target={folder}/site", "pip", "pandas"]
    subprocess.run([sys.executable, "-m", "uv", *install], check=True)
    (folder / "Dockerfile").write_text(f"FROM {BASE_IMAGE}\nCOPY site /usr/lib/python3/dist-packages\n")
    subprocess.run(["podman", "build", "-q", "-t", IMAGE, folder], check=True)


def with_harbor(exported, agent, out, **options):
    """Harbor gives a container five seconds to answer, so on a busy machine a trial may need another try."""
    config = out.with_suffix(".json")
    config.parent.mkdir(parents=True, exist_ok=True)
    config.write_text(json.dumps({"retry": {"max_retries": 3, "include_exceptions": ["RuntimeError"]}}))
    return run_with_harbor(exported, agent, sandbox="podman", out=out, config=config, **options)


def check(suite, folder, agents):
    """Whether each agent gets the same rewards in all three ways. `agents` maps to numbers of tasks."""
    tasks = ek.load_tasks(suite, limit=len(WORDINGS))
    exported = folder / "tasks"
    ek.export(tasks, exported, image=IMAGE, network="public")
    answers = {
        task.instruction: wording.format(key=task.answer, lower=task.answer.lower())
        for task, wording in zip(tasks, WORDINGS, strict=False)
    }
    (folder / "answers.json").write_text(json.dumps(answers))
    os.environ["ANSWERS"] = str(folder / "answers.json")

    results = []
    for agent, limit in agents.items():
        out = folder / agent.rpartition(":")[2]
        options = {"limit": limit, "model": "openai:scripted" if agent in ("react", "deepagents") else None}
        theirs = with_harbor(exported, agent, out / "harbor", **options)
        ek.run(tasks, agent, out=out / "suite", **options)
        ek.run(exported, agent, out=out / "export", **options)
        harbor, own, back = (outcomes(out / name) for name in ("harbor", "suite", "export"))
        rewards = [rewards for _, (rewards, _) in sorted(harbor.items())]
        steps = len(theirs.trial(tasks[0].id, 1).trajectory.steps)
        results.append(report(f"{suite}, {agent}: {rewards}, {steps} steps", harbor == own == back))
    return results


def check_outage_and_resume(folder, server):
    server.respond = script(Raw(400, {"error": {"message": "refused"}}))
    arguments, options = (
        (folder / "tasks", "react", folder / "outage"),
        {"model": "openai:scripted", "limit": 1},
    )
    job = with_harbor(*arguments, **options)
    job.label(job.trials["task"][0], note="The provider refused.")
    resumed = with_harbor(*arguments, **options)
    return [
        report("a provider's refusal leaves the trial errored", job.errored == 1),
        report(
            "resuming keeps the trial and its label",
            resumed.trials.equals(job.trials) and len(resumed.labels),
        ),
    ]


def check_kill(folder):
    out, started = folder / "killed", folder / "started"
    options = ["--engine=harbor", "--sandbox=podman", "--limit=1", "--agent=tests.checks.harbor_export:waits"]
    command = [sys.executable, "-m", "evalkit", "run", folder / "tasks", *options, "--out", out]
    with subprocess.Popen(command, env=os.environ | {"STARTED": str(started)}) as process:
        while process.poll() is None and not started.exists():
            time.sleep(0.2)
        process.kill()
    began = time.monotonic()
    fcntl.flock(os.open(out, os.O_RDONLY), fcntl.LOCK_EX)  # Harbor holds it until it ends
    took = time.monotonic() - began
    [trial] = [path.name.lower() for path in out.iterdir() if path.is_dir()]
    left = subprocess.check_output(["podman", "ps", "--all", "--quiet", f"--filter=name={trial}"])
    claim = f"after kill -9, Harbor ends ({took:.0f} s) and removes its container"
    return [report(claim, started.exists() and took < 300 and not left)]


def report(claim, holds):
    print(f"RESULT {'ok' if holds else 'FAILED'}: {claim}", flush=True)
    return bool(holds)


def writes(answer):
    """A model that writes the answer with `react`'s tool or with a Deep Agent's, and reads it back."""
    shell = script(call("bash", command=f"echo '{answer}' > answer.txt"), "Done.")
    deep = script(
        call("write_file", file_path="/app/draft.txt", content=answer),
        call("execute", command="cp draft.txt answer.txt"),
        call("read_file", file_path="/app/answer.txt"),
        "Done.",
    )
    return lambda request: (deep if "write_file" in str(request["tools"]) else shell)(request)


def main(folder):
    data = Path(os.environ["EVALKIT_DATA"])
    real = (data / "dabstep/data/context/payments.csv").exists()
    if not (folder / "image").exists():
        (folder / "image").mkdir(parents=True)
        build_image(folder / "image")
        write_dabstep(folder / "data")
        prepare(ek.Environment(packages=("pandas",)), "bwrap-host")
    if not os.environ.get("OFFLINE"):
        command = [*OFFLINE, sys.executable, "-m", "tests.checks.harbor_export", folder]
        return subprocess.run(command, env=os.environ | {"OFFLINE": "1"}).returncode

    with ModelServer(writes(ek.load_tasks("contextbench")[0].answer)) as server:
        os.environ.update(OPENAI_BASE_URL=server.url, OPENAI_API_KEY="none")
        agents = {"oracle": 2, "nop": 1, VARIED: 6, "react": 2, "deepagents": 2}
        results = check("contextbench", folder / "contextbench", agents)
        results += check_outage_and_resume(folder / "contextbench", server)
        results += check_kill(folder / "contextbench")
    os.environ["EVALKIT_DATA"] = str(data if real else folder / "data")
    results += check("dabstep:dev", folder / "dabstep", {"oracle": 4, "nop": 4, VARIED: 4})
    return not all(results)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve()))
