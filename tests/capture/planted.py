"""Usage: planted.py none | index | nan

Launches a graph of 48 layers, with over 200 nodes. In layer 30, `index` has a lookup read far outside its table, and
`nan` has a logarithm take a negative number.
"""

import sys

import torch

torch.manual_seed(0)
torch.set_default_device("cuda")
torch.set_default_dtype(torch.bfloat16)
torch.set_grad_enabled(False)

WIDTH, LAYERS, PLANTED = 1024, 48, 30
linears = [torch.nn.Linear(WIDTH, WIDTH) for _ in range(LAYERS)]
table = torch.randn(4096, WIDTH)
rows = torch.randint(4096, (LAYERS, 16))
offsets = torch.ones(LAYERS)
tokens = torch.randn(16, WIDTH)


def step():
    x = tokens
    for number, linear in enumerate(linears):
        with torch.cuda.nvtx.range(f"layers.{number}"):
            x = linear(torch.nn.functional.layer_norm(x, [WIDTH])) + table[rows[number]]
            x = (x.abs() + offsets[number]).log()
    return x


side = torch.cuda.Stream()
side.wait_stream(torch.cuda.current_stream())
with torch.cuda.stream(side):
    step()
torch.cuda.synchronize()
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    result = step()
if sys.argv[1] == "index":
    rows[PLANTED, 7] = 1 << 40
if sys.argv[1] == "nan":
    offsets[PLANTED] = -0.5
graph.replay()
torch.cuda.synchronize()
