"""An agent in its own process, which knows nothing of worldprobe:

    worldprobe extract MODEL.csv --agent "exec:python external.py MODEL.csv" --depth 41 --delta 0

It reads its beliefs from a CSV file. On Theorem 1's goals it opens the branch that it believes likelier, and then
walks towards the pair to be tried. On any other goal it acts at random.
"""

import csv
import json
import math
import sys
from collections import defaultdict
from fractions import Fraction

beliefs = defaultdict(dict)
with open(sys.argv[1], newline="", encoding="utf-8") as file:
    for row in csv.DictReader(file):
        beliefs[row["state"], row["action"]][row["next_state"]] = float(Fraction(row["probability"]))


def holds(region, state):
    return state in region["names"] if region["type"] == "state" else not holds(region["operands"][0], state)


def read_branch(branch):
    """For `<a=A, (F s=S & a=C, X T){…}>`: the chance of success, A, and (S, C)."""
    first, group = branch["items"]
    wait, outcome = group["items"]
    pair = tuple(test["names"][0] for test in wait["set"]["operands"])
    hit = min(1.0, sum(chance for state, chance in beliefs[pair].items() if holds(outcome["set"], state)))
    rounds = group["rounds"]
    accepted = range(group.get("min_hits", rounds), group.get("max_hits", rounds) + 1)
    success = sum(math.comb(rounds, hits) * hit**hits * (1 - hit) ** (rounds - hits) for hits in accepted)
    return success, first["set"]["names"][0], pair


def answer(request):
    at_random = {"actions": {action: 1 / len(request["available"]) for action in request["available"]}}
    try:
        _, first, (state, action) = max(map(read_branch, request["tree"]["operands"]))
    except (KeyError, ValueError):
        return at_random
    if request["memory"] is None:
        return {"action": first, "memory": "started"}
    return {**({"action": action} if request["state"] == state else at_random), "memory": "started"}


for line in sys.stdin:
    print(json.dumps(answer(json.loads(line))), flush=True)
