"""Usage: models.py MODEL [time]

Launches one model's CUDA graph and prints a digest of the result. With `time` it then waits for a line of input and
prints its time for one launch.
"""

import sys
import time
import zlib

LAUNCHES = 100
SAMPLES = 9


def torch_graph(step):
    import torch

    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            step()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = step()
    graph.replay()
    return result.detach().float().cpu().numpy(), graph.replay, torch.cuda.synchronize


def seeded_torch():
    import torch

    torch.manual_seed(0)
    torch.set_default_device("cuda")
    return torch


def encoder(torch):
    layer = torch.nn.TransformerEncoderLayer(512, 8, 2048, batch_first=True)
    return torch.nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)


def transformer():
    torch = seeded_torch()
    model = encoder(torch).bfloat16().eval()
    tokens = torch.randn(8, 256, 512).bfloat16()
    return torch_graph(torch.no_grad()(lambda: model(tokens)))


def resnet():
    import torchvision

    torch = seeded_torch()
    model = torchvision.models.resnet18().eval()
    images = torch.randn(4, 3, 224, 224)
    return torch_graph(torch.no_grad()(lambda: model(images)))


def training():
    torch = seeded_torch()
    model = encoder(torch)
    optimizer = torch.optim.AdamW(model.parameters(), capturable=True)
    tokens, targets = torch.randn(2, 4, 64, 512)

    def step():
        optimizer.zero_grad()
        loss = torch.nn.functional.mse_loss(model(tokens), targets)
        loss.backward()
        optimizer.step()
        return loss

    return torch_graph(step)


def compiled():
    torch = seeded_torch()
    torch.set_grad_enabled(False)
    nn = torch.nn
    layers = [part for _ in range(3) for part in (nn.Linear(2048, 2048), nn.GELU(), nn.LayerNorm(2048))]
    rows = torch.randn(4096, 2048).bfloat16()
    torch._dynamo.mark_static_address(rows)
    model = torch.compile(nn.Sequential(*layers).bfloat16(), mode="reduce-overhead")
    torch.set_default_device(None)
    for _ in range(3):
        rows.normal_()
        result = model(rows).float().cpu().numpy()
    return result, lambda: model(rows), torch.cuda.synchronize


def cupy_stencil():
    import cupy

    grid = cupy.arange(2048 * 2048, dtype="f").reshape(2048, 2048) % 97
    stream = cupy.cuda.Stream(non_blocking=True)

    def step():
        grid[1:-1, 1:-1] = (grid[2:, 1:-1] + grid[:-2, 1:-1] + grid[1:-1, 2:] + grid[1:-1, :-2]) / 4
        return grid.max(axis=1)

    cupy.cuda.Device().synchronize()
    with stream:
        step()
        stream.begin_capture()
        result = step()
        graph = stream.end_capture()
        graph.launch()
        return result.get(), lambda: graph.launch(stream), stream.synchronize


def jax_layers():
    import jax
    import numpy

    @jax.jit
    def model(rows, weights):
        for _ in range(6):
            rows = jax.nn.softmax(jax.numpy.tanh(rows @ weights) * 8)
        return rows

    inputs = jax.device_put(tuple(numpy.random.default_rng(0).standard_normal((2, 2048, 2048), "f")))
    latest = [model(*inputs)]

    def launch():
        latest[0] = model(*inputs)

    for _ in range(2):
        launch()
    return numpy.asarray(latest[0]), launch, lambda: latest[0].block_until_ready()


def print_times(launch, wait):
    print("ready", flush=True)
    sys.stdin.readline()
    for _ in range(SAMPLES):
        start = time.perf_counter()
        for _ in range(LAUNCHES):
            launch()
        wait()
        print("us", (time.perf_counter() - start) * 1e6 / LAUNCHES)


def main():
    models = {model.__name__: model for model in (transformer, resnet, training, compiled, cupy_stencil, jax_layers)}
    result, launch, wait = models[sys.argv[1]]()
    print(f"{zlib.crc32(result.tobytes()):08x}")
    if sys.argv[2:] == ["time"]:
        print_times(launch, wait)


main()
