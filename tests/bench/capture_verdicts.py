"""Usage: capture_verdicts.py CUGRAPHRUN

Captures graphs that are not deterministic, and counts the later replays that fail for nothing and the planted errors
that pass. It also prints the captures' sizes, and how long the captured launches take.
"""

import concurrent.futures
import json
import pathlib
import re
import shutil
import subprocess
import sys
import tempfile

import numpy
import yaml

TOOL = sys.argv[1]
PROGRAMS = pathlib.Path(__file__).resolve().parent.parent / "capture"
LLAMA = [sys.executable, PROGRAMS / "llama.py", "fused", "20", "1", "2", "4"]
REPLAYS = 200


def output_of(command):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False).stdout


def replay(graph):
    """Each step of `updates` changes nothing, and checks one more run."""
    repeated = graph.with_name("repeated.yaml")
    repeated.write_text(graph.read_text() + "updates:\n" + "- {method: nodes}\n" * (REPLAYS - 1))
    report = json.loads(output_of([TOOL, repeated, "-n", "0", "--json"]))
    runs = [run["checks"] for run in (report, *report["updates"]) if run.get("checks")]
    return len(runs), sum(not all(check["ok"] for check in checks) for checks in runs)


def planted_error_fails(graph, address, count):
    """Makes one element of the recorded bf16 result 1% larger."""
    address += 2 * int(numpy.random.default_rng(count).integers(count))
    file = yaml.safe_load(graph.read_text())
    for view, expected in file["expect"].items():
        buffer, first, end = re.fullmatch(r"(\w+)\((\d+)\.\.(\d+)\)", view).groups()
        offset = address - file["buffers"][buffer].get("address", 0)
        if int(first) <= offset < int(end):
            path = graph.with_name(expected["file"])
            bits = numpy.fromfile(path, numpy.uint16)
            index = (offset - int(first)) // 2
            larger = (bits[index : index + 1].astype(numpy.uint32) << 16).view(numpy.float32) * numpy.float32(1.01)
            bits[index] = (larger.view(numpy.uint32)[0] + 0x8000) >> 16
            path.unlink()
            bits.tofile(path)
            return subprocess.run([TOOL, graph, "-n", "0"], capture_output=True, check=False).returncode == 1
    return False


def print_launch_times(title, text):
    times = [float(time) for time in re.findall(r"launch \d+: (\S+) ms", text)]
    print(f"{title}: first launches {times[::20]} ms; median {numpy.median(times):.3f} ms")


def main():
    work = pathlib.Path(tempfile.mkdtemp())
    capture = [TOOL, "capture", "-o"]
    print_launch_times("alone", output_of(LLAMA))
    printed = {"llama": output_of([*capture, work / "llama", "--", *LLAMA])}
    print_launch_times("captured", printed["llama"])
    print(output_of(["du", "-m", work / "llama"]), output_of(["wc", "-cL", work / "llama/graph-0/graph.yaml"]))
    printed["attention"] = output_of([*capture, work / "attention", "--", sys.executable, PROGRAMS / "attention.py"])
    results = [
        (work / name / f"graph-{number}/graph.yaml", int(address), int(count))
        for name, text in printed.items()
        for number, (address, count) in enumerate(re.findall(r"result (\d+) (\d+)", text))
    ]
    with concurrent.futures.ThreadPoolExecutor(len(results)) as pool:
        runs, failures = zip(*pool.map(replay, [graph for graph, *_ in results]))
        caught = list(pool.map(lambda result: planted_error_fails(*result), results))
    print(f"{sum(failures)} of {sum(runs)} replays failed {failures}; {sum(caught)} of {len(caught)} errors were caught")
    shutil.rmtree(work)


main()
