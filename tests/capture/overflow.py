"""Launches a graph of two layers in f16. The first overflows to infinities, which the second sums to NaNs."""

import torch

torch.manual_seed(0)
torch.set_default_device("cuda")
torch.set_default_dtype(torch.float16)
torch.set_grad_enabled(False)

up, down, head = (torch.nn.Linear(*shape, bias=False) for shape in [(512, 2048), (2048, 512), (512, 4096)])
token = 2000 * torch.randn(1, 512)


def step():
    hidden = up(token)
    hidden = hidden * hidden
    with torch.cuda.nvtx.range("down"):
        hidden = down(hidden)
    return head(hidden)


side = torch.cuda.Stream()
side.wait_stream(torch.cuda.current_stream())
with torch.cuda.stream(side):
    step()
torch.cuda.synchronize()
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    result = step()
graph.replay()
torch.cuda.synchronize()
