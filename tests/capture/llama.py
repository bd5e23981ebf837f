"""Usage: llama.py ATTENTION LAUNCHES BATCH...

Records one decode step of a four-layer Hugging Face Llama with random weights for each batch size, with its modules'
names as NVTX ranges, and prints where its result lies and how long its launches take. ATTENTION is `fused`, for the
kernel that PyTorch chooses, or `math`, for matrix products and a softmax.
"""

import sys
import time

import torch
from transformers import LlamaConfig, LlamaForCausalLM, StaticCache


def label_modules(model):
    for name, module in model.named_modules():
        parts = name.split(".")
        level = ".".join(parts[-2:]) if parts[-1].isdigit() else parts[-1]
        if level:
            module.forward = torch.cuda.nvtx.range(level)(module.forward)


def record(model, batch):
    cache = StaticCache(model.config, max_cache_len=1024)
    model(torch.randint(1000, (batch, 130)), past_key_values=cache)
    tokens = torch.randint(1000, (batch, 1))
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        model(tokens, past_key_values=cache)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        logits = model(tokens, past_key_values=cache).logits
    return graph, cache, tokens, logits


def main():
    torch.manual_seed(0)
    torch.set_default_device("cuda")
    torch.set_default_dtype(torch.bfloat16)
    torch.set_grad_enabled(False)
    config = LlamaConfig(
        vocab_size=16000,
        hidden_size=1024,
        intermediate_size=2816,
        num_hidden_layers=4,
        num_attention_heads=8,
        num_key_value_heads=2,
        attn_implementation="sdpa",
    )
    if sys.argv[1] == "math":
        torch.backends.cuda.enable_cudnn_sdp(False)
        torch.backends.cuda.enable_flash_sdp(False)
        torch.backends.cuda.enable_mem_efficient_sdp(False)
    model = LlamaForCausalLM(config).eval()
    label_modules(model)
    for graph, *_, logits in [record(model, int(batch)) for batch in sys.argv[3:]]:
        print("result", logits.data_ptr(), logits.numel())
        for launch in range(int(sys.argv[2])):
            torch.cuda.synchronize()
            start = time.perf_counter()
            graph.replay()
            torch.cuda.synchronize()
            print(f"launch {launch}: {(time.perf_counter() - start) * 1e3:.2f} ms")


main()
