"""One step of a small PyTorch model as a CUDA graph, for the tutorial. With the argument `forked`, a part of each layer
runs on a second stream. With `broken`, a row number in layer 5 is far outside its table."""

import sys

import torch
from torch.cuda import nvtx

torch.manual_seed(0)
torch.set_default_device("cuda")
torch.set_default_dtype(torch.bfloat16)
torch.set_grad_enabled(False)

LAYERS, WIDTH = 8, 1024
gates, ups, downs = torch.randn(3, LAYERS, WIDTH, WIDTH) / WIDTH**0.5
table = torch.randn(4096, WIDTH)
rows = torch.randint(4096, (LAYERS, 4))
tokens = torch.randn(4, WIDTH)
side = torch.cuda.Stream() if sys.argv[1:] == ["forked"] else None


def step():
    x = tokens
    for k in range(LAYERS):
        with nvtx.range(f"layers.{k}"):
            with nvtx.range("norm"):
                normed = torch.nn.functional.layer_norm(x, [WIDTH])
            if side:
                side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                with nvtx.range("lookup"):
                    extra = table[rows[k]]
                with nvtx.range("up"):
                    up = normed @ ups[k]
            with nvtx.range("gate"):
                gate = torch.nn.functional.silu(normed @ gates[k])
            if side:
                torch.cuda.current_stream().wait_stream(side)
            with nvtx.range("down"):
                x = (gate * up) @ downs[k] + extra
    return x


step()
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    result = step()
if sys.argv[1:] == ["broken"]:
    rows[5, 2] = 1 << 40
graph.replay()
torch.cuda.synchronize()
