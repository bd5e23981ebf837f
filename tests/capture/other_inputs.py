"""Usage: other_inputs.py CUGRAPHRUN ORIGINAL TUNED ADDRESS

Runs a capture and its tuned file on other values of the two int64 at ADDRESS, a token and its position. Fails unless
every buffer that the capture checks ends with the same bytes in both, and with other bytes for each input.
"""

import hashlib
import pathlib
import re
import subprocess
import sys

import yaml

INPUTS = [(3, 5), (200, 0), (0, 127), (77, 64)]


def digest_of_run(tool, path, setup, buffers):
    text = re.sub(r"(?ms)^expect:.*?(?=^\w|\Z)", "", path.read_text())
    saves = ", ".join(f"{name}: {name}.saved" for name in buffers)
    changed = path.with_name("other_inputs.yaml")
    changed.write_text(f"{text}\nsetup: {{{setup}}}\nsave: {{{saves}}}\n")
    subprocess.run([tool, "run", changed.name, "-n", "0", "-q"], cwd=changed.parent, check=True)
    return [hashlib.sha256(changed.with_name(f"{name}.saved").read_bytes()).hexdigest() for name in buffers]


def find_place(buffers, address):
    placed = {name: buffer["address"] for name, buffer in buffers.items() if buffer.get("address", address + 1) <= address}
    name = max(placed, key=placed.get)
    return name, address - placed[name]


def main():
    tool, original, tuned = sys.argv[1], pathlib.Path(sys.argv[2]), pathlib.Path(sys.argv[3])
    graph = yaml.safe_load(original.read_text())
    name, offset = find_place(graph["buffers"], int(sys.argv[4]))
    buffers = sorted({view.partition("(")[0] for view in graph["expect"]})
    seen = []
    for inputs in INPUTS:
        setup = ", ".join(
            f"input_{k}: {{type: memset, to: {name}({offset + 8 * k}), value: {value}}}" for k, value in enumerate(inputs)
        )
        wanted, found = (digest_of_run(tool, path, setup, buffers) for path in (original, tuned))
        if wanted != found or wanted in seen:
            sys.exit(f"token and position {inputs}: {'the two differ' if wanted != found else 'nothing changed'}")
        seen.append(wanted)


main()
