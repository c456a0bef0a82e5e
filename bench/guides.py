"""Judges and times the guides' kernels: python bench/guides.py [TOPIC...]

It needs a Hopper GPU, and fails if a kernel is not correct.
"""

import argparse
import json
import sys
from pathlib import Path

import winnow

GUIDES = Path(__file__).resolve().parents[1] / "python" / "winnow" / "guides"
LANGUAGES = {"triton": "Triton", "cuda": "CUDA"}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("topics", nargs="*", help="only these guides")
    parser.add_argument("--record", type=Path, help="a folder for each result's JSON")
    arguments = parser.parse_args()
    topics = arguments.topics or sorted(file.parent.name for file in GUIDES.glob("*/problem.py"))
    if arguments.record:
        arguments.record.mkdir(parents=True, exist_ok=True)

    wrong = 0
    with winnow.Judge(devices=["cuda"], trials=1, draws="own") as judge:
        jobs = {
            (topic, language): judge.submit(
                GUIDES / topic / "problem.py", GUIDES / topic / f"in_{language}.py"
            )
            for topic in topics
            for language in LANGUAGES
        }
        print("| Guide | Kernel | Time | Share of the limit | Eager PyTorch |")
        print("| --- " * 5 + "|")
        for (topic, language), job in jobs.items():
            result = job.result()
            if arguments.record:
                (arguments.record / f"{topic}_{language}.json").write_text(json.dumps(result))
            if result.correct:
                own, eager = (result["timing"][side]["median"] for side in ("candidate_us", "reference_us"))
                figures = f"{own:.1f} µs | {result['sol']:.0%} | {eager:.1f} µs"
            else:
                figures = f"{result['verdict']}: {result['findings'][0]['message']}"
                wrong += 1
            print(f"| {topic} | {LANGUAGES[language]} | {figures} |", flush=True)
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
