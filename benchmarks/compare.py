"""Time this package beside PyTorch, ONNX Runtime and plain Keras. Run it on an idle machine."""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import Any


def run_benchmark(script: str, *arguments: str) -> Any:
    print(f"timing {script}", file=sys.stderr)
    command = [sys.executable, str(Path(__file__).with_name(script)), *arguments]
    process = subprocess.run(command, capture_output=True, text=True)
    if process.returncode:
        sys.exit(process.stderr)
    return json.loads(process.stdout.splitlines()[-1])


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |")


def print_header(*cells: str) -> None:
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))


def compare_training(data: str | None, is_full: bool) -> None:
    results = run_benchmark("training.py", data or "", str(is_full))
    print_header(
        "Windows/s on each core", "Other", "Our steps", "Our run", "Steps / other", "Run / other"
    )
    for name, rates in results.items():
        ratios = [f"{rates[side] / rates['other']:.2f}" for side in ("steps", "run")]
        print_row(name, *(f"{rate:,.0f}" for rate in rates.values()), *ratios)


def compare_inference() -> None:
    timings = run_benchmark("scalogram.py") | run_benchmark("inference.py")
    print_header("Inference, us per window", "Other", "Ours", "Ratio")
    for description, (other_time, our_time) in timings.items():
        print_row(
            description, f"{other_time:,.0f}", f"{our_time:,.0f}", f"{other_time / our_time:.1f}"
        )


def report_api() -> None:
    calls = run_benchmark("api.py")
    print_header("Python API, ms", *calls["envelope"])
    for name, by_duration in calls.items():
        print_row(name, *(f"{milliseconds:,.2f}" for milliseconds in by_duration.values()))


def report_commands() -> None:
    costs = run_benchmark("commands.py")
    print_header("`mdcnn`", "Seconds", "Peak MB")
    for description, cost in costs.items():
        print_row(description, *cost)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["training", "inference", "api", "commands"])
    parser.add_argument("--data", help="as for the paper scripts (default: the real CWRU files)")
    parser.add_argument("--full", action="store_true", help="do not shorten the training runs")
    options = parser.parse_args()
    if options.only in (None, "training"):
        compare_training(options.data, options.full)
    sections = {"inference": compare_inference, "api": report_api, "commands": report_commands}
    for name, print_section in sections.items():
        if options.only in (None, name):
            print_section()
