"""Seeded sequences of moves on runs that pay: `python -m benchmarks.payments`.

Exits 1 on a finding.
"""

import argparse
import sys

from benchmarks.stack import machine, scripted_stack
from tests.support.bank import Bank
from tests.support.payment_sequences import World

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--sequences", type=int, default=500)
parser.add_argument("--first-seed", type=int, default=0)
parser.add_argument("--at-once", type=int, default=25)
options = parser.parse_args()

with scripted_stack() as app, Bank() as bank:
    bank.open_for(app, app.folder / "project")
    world, problems = World(app, bank), []
    seeds = range(options.first_seed, options.first_seed + options.sequences)
    for first in range(0, len(seeds), options.at_once):
        problems += (found := world.play(seeds[first : first + options.at_once]))
        print(*found, f"{world.count['sequences']} played", sep="\n", flush=True)
    for name, number in sorted(world.count.items()):
        print(f"{number:7,} {name}")
    print(f"{len(problems)} problems; {machine()}")
sys.exit(bool(problems))
