"""Measures memory through a local stack: `python -m benchmarks.memory`.

Chat is scripted. Embeddings come from the real local model or, with `--hashed`, from the scripted
stand-in, which hashes words into Titan's 1,024 dimensions and knows no meaning.
"""

import argparse
import json
import os
import random
import statistics
import tempfile
import time
from pathlib import Path

from emaos import Client
from emaos.providers.embedder import MINILM
from emaos.service.memory import Memory
from emaos_local import stack
from tests.support.standin import StandIn

STEPS = 50
GOODS = "bolts cables toner timber paint gloves valves sensors crates bearings filters resin"
CITIES = "Lyon Porto Graz Turin Ghent Malmo Krakow Bilbao Leeds Basel"
FILLERS = [
    "Invoice INV-{n} from {firm} for {goods} came to {amount} EUR.",
    "Purchase order PO-{n} asked {firm} for {amount} {goods}.",
    "{firm} delivered {goods} to {city} late under consignment {n}.",
    "Contract {n} lets {firm} raise the price of {goods} once a year.",
    "Complaint {n} says that {firm} sent faulty {goods} to {city}.",
    "{firm} wants bill {n} settled by transfer to its bank in {city}.",
]


def fillers(count: int) -> list[str]:
    chance, syllables = random.Random(1), ["al", "bor", "cin", "dra", "el", "fon", "gur", "hal"]
    return [
        chance.choice(FILLERS).format(
            n=30_000 + n,
            firm="".join(chance.choices(syllables, k=3)).title(),
            goods=chance.choice(GOODS.split()),
            city=chance.choice(CITIES.split()),
            amount=chance.randrange(10, 9000),
        )
        for n in range(count)
    ]


def report(figure: str) -> None:
    print(f"{figure}  [load {os.getloadavg()[0]:.1f}]", flush=True)


def measure_search(memory: Memory, pairs: list[tuple[str, str]], entries: int) -> None:
    ranks, stray, seconds = [], [], []
    for fact, question in pairs:
        began = time.perf_counter()
        found = [hit.text for hit in memory.search(question)]
        seconds.append(time.perf_counter() - began)
        if fact:
            ranks.append(found.index(fact) if fact in found else None)
        else:
            stray.append(bool(found))
    report(
        f"{entries:,} entries: in the top five for {len(ranks) - ranks.count(None)} of "
        f"{len(ranks)}, first for {ranks.count(0)}; nothing for {stray.count(False)} of "
        f"{len(stray)} unrelated; search median {statistics.median(seconds) * 1000:.0f} ms, "
        f"95th percentile {statistics.quantiles(seconds, n=20)[-1] * 1000:.0f} ms"
    )


def measure_prompts(folder: Path, standin: StandIn, pairs: list[tuple[str, str]]) -> None:
    """A chain whose every step adds a finding, and asks about an earlier one."""
    steps = [
        {"id": f"s{n}", "agent": "a", "task": f"{pairs[n // 2][1]} [[step=s{n}]]"}
        | {"depends_on": [f"s{n - 1}"] if n > 1 else []}
        for n in range(1, STEPS + 1)
    ]
    standin.script(
        [{"step": f"s{n}", "replies": [{"text": pairs[n][0]}]} for n in range(1, STEPS + 1)]
    )
    path = folder / "chain.yaml"
    path.write_text(json.dumps({"name": "c", "agents": {"a": {"memory": True}}, "steps": steps}))
    assert Client(project=folder, tenant="chain").run(path).status == "complete"
    sizes = [call["input_tokens"] for call in standin.calls()]
    report(
        f"prompt tokens: step 2 {sizes[1]}, step {STEPS} {sizes[-1]}; mean of steps 3-12 "
        f"{statistics.mean(sizes[2:12]):.0f}, of the last ten {statistics.mean(sizes[-10:]):.0f}; "
        f"largest {max(sizes)}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entries", type=int, default=10_000)
    parser.add_argument("--hashed", action="store_true")
    options = parser.parse_args()
    lines = Path(__file__).with_name("memory-questions.txt").read_text().splitlines()
    pairs = [(a.strip(), b.strip()) for a, bar, b in (s.partition("|") for s in lines) if bar]
    facts = [fact for fact, _ in pairs if fact]
    with StandIn() as standin, tempfile.TemporaryDirectory() as folder:
        os.environ |= {
            "EMAOS_HOME": f"{folder}/home",
            "EMAOS_PROVIDER": "bedrock",
            "EMAOS_EMBEDDING_MODEL": "" if options.hashed else MINILM,
            "AWS_ENDPOINT_URL_BEDROCK_RUNTIME": standin.url,
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        try:
            memory = Client(project=folder).memory
            memory.add(facts)
            memory.embed()
            measure_search(memory, pairs, len(facts))
            began = time.perf_counter()
            memory.add(fillers(options.entries - len(facts)))
            stored = time.perf_counter()
            memory.embed()
            embedded = time.perf_counter()
            report(f"stored in {stored - began:.0f} s, embedded in {embedded - stored:.0f} s")
            measure_search(memory, pairs, sum(1 for _ in memory.list()))
            measure_prompts(Path(folder), standin, pairs)
            stack.down()
            memory, began = Client(project=folder).memory, time.perf_counter()
            memory.search(pairs[0][1])
            report(f"first search after a restart {time.perf_counter() - began:.1f} s")
        finally:
            stack.down()


if __name__ == "__main__":
    main()
