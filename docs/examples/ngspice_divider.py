"""An outside simulator for --command: how near is a circuit's gain at 1 Hz to one half?

downselect run circuit -o max_impedances=3 --minimize miss --budget 30 --top-k 5 \\
    --command "python docs/examples/ngspice_divider.py" --out runs/ngspice
"""

import json
import re
import subprocess
import sys
from pathlib import Path

graph = json.loads(Path(sys.argv[1]).read_text())
labels = {node["id"]: node["label"] for node in graph["nodes"]}
named = {"I": "in", "O": "out", "G": "0"}
nets = {node: named.get(label, f"n{i}") for i, (node, label) in enumerate(labels.items())}
edges = [(edge["source"], edge["target"]) for edge in graph["edges"]]

lines = ["divider", "V1 in 0 AC 1", ".options rshunt=1e12"]
for index, (node, label) in enumerate(labels.items()):
    if label in ("R", "C"):
        ends = [nets[a if b == node else b] for a, b in edges if node in (a, b)]
        lines.append(f"{label}{index} {ends[0]} {ends[1]} {1 if label == 'R' else 0.1}")
lines += [".control", "ac lin 1 1 1", "print vm(out)", "quit", ".endc", ".end"]
Path("circuit.cir").write_text("\n".join(lines) + "\n")

log = subprocess.run(["ngspice", "-b", "circuit.cir"], capture_output=True, text=True).stdout
print(log)
if not (found := re.search(r"vm\(out\) = (\S+)", log)):
    sys.exit("ngspice gave no gain")
gain = float(found[1])
Path("result.json").write_text(json.dumps({"miss": abs(gain - 0.5), "gain": gain}))
