"""Launches graphs of cuDNN's decode attention, whose f32 scratch varies in its last bit, and prints where each result
lies."""

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

torch.manual_seed(1)
torch.set_default_device("cuda")
alive = []
for heads in (2, 8, 32):
    for filled in (130, 500, 1000):
        query, keys, values = (torch.randn(1, heads, rows, 128).bfloat16() for rows in (1, 1024, 1024))
        mask = (torch.arange(1024) < filled)[None, None, None]
        graph = torch.cuda.CUDAGraph()
        with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
            scaled_dot_product_attention(query, keys, values, mask)
            with torch.cuda.graph(graph):
                result = scaled_dot_product_attention(query, keys, values, mask)
        graph.replay()
        alive.append((graph, query, keys, values, mask, result))
        print("result", result.data_ptr(), result.numel())
torch.cuda.synchronize()
