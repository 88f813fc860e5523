"""How often the matcher agrees with gpt-5-mini's verdicts on 600 real Context-Bench answers.

    python -m tests.checks.matcher_agreement [even|odd]

Naming a half prints its disagreements. The rules were written from the even-numbered questions.
"""

import json
import os
import sys
from collections import Counter
from pathlib import Path

from evalkit.matcher import judge_answer

verdicts = Path(os.environ["EVALKIT_DATA"], "contextbench-runs", "verdicts.jsonl")
counts = {"even": Counter(), "odd": Counter(), "all": Counter()}
for row in map(json.loads, verdicts.read_text().splitlines()):
    half = "odd" if int(row["task"].rsplit("-", 1)[1]) % 2 else "even"
    ours, reason = judge_answer(row["submission"], row["ground_truth"], row["input"])
    theirs = row["score"] == 1
    for name in (half, "all"):
        counts[name][ours, theirs] += 1
    if ours != theirs and half in sys.argv:
        print(f"{row['task']} scored {row['score']}: {row['input']}\n  key: {row['ground_truth']}")
        print(f"  matcher: {reason}\n  ...{row['submission'][-700:]!r}\n")

for name, count in counts.items():
    total, agreed = count.total(), count[True, True] + count[False, False]
    passed = [(count[True, True] + count[pair]) / total for pair in [(True, False), (False, True)]]
    chance = passed[0] * passed[1] + (1 - passed[0]) * (1 - passed[1])
    print(
        f"{name}: {agreed}/{total} agree, kappa {(agreed / total - chance) / (1 - chance):.2f}; both pass "
        f"{count[True, True]}, only the matcher {count[True, False]}, only the model {count[False, True]}"
    )
