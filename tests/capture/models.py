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


def classifier(name, side):
    import torchvision

    torch = seeded_torch()
    model = torchvision.models.get_model(name, aux_logits=False, init_weights=False).eval()
    images = torch.randn(1, 3, side, side)
    return torch_graph(torch.no_grad()(lambda: model(images)))


def googlenet():
    return classifier("googlenet", 224)


def inception():
    return classifier("inception_v3", 299)


def language_model(make_feed_forward):
    """One decode step of four layers. The token and its position are two int64, whose address goes to stderr."""
    torch = seeded_torch()
    torch.set_grad_enabled(False)
    torch.set_default_dtype(torch.bfloat16)
    nn, nvtx, width, heads, length = torch.nn, torch.cuda.nvtx, 512, 8, 128
    embedding, head = nn.Embedding(256, width), nn.Linear(width, 256)
    layers = [({name: nn.Linear(width, width) for name in "qkvo"}, make_feed_forward(torch, width)) for _ in range(4)]
    caches = torch.randn(len(layers), 2, heads, length, width // heads)
    inputs, positions = torch.tensor([3, 5]), torch.arange(length)
    print("inputs", inputs.data_ptr(), file=sys.stderr)

    def attend(x, projections, cache):
        q, k, v = (nvtx.range(name)(projections[name])(x).view(heads, 1, -1) for name in "qkv")
        cache[0].index_copy_(1, inputs[1:], k)
        cache[1].index_copy_(1, inputs[1:], v)
        scores = (q @ cache[0].transpose(1, 2)).masked_fill(positions > inputs[1], -torch.inf)
        return projections["o"]((scores.softmax(-1) @ cache[1]).view(1, width))

    def step():
        x = embedding(inputs[:1])
        for number, (projections, feed_forward) in enumerate(layers):
            with nvtx.range(f"layers.{number}"):
                x = x + nvtx.range("attention")(attend)(nn.functional.rms_norm(x, [width]), projections, caches[number])
                x = x + nvtx.range("feed_forward")(feed_forward)(nn.functional.rms_norm(x, [width]))
        return head(x)

    return torch_graph(step)


def decoder():
    def gated(torch, width):
        gate, up, down = (torch.nn.Linear(*sides) for sides in [(width, 4 * width)] * 2 + [(4 * width, width)])
        return lambda x: down(torch.nn.functional.silu(gate(x)) * up(x))

    return language_model(gated)


def experts():
    def routed(torch, width):
        router = torch.nn.Linear(width, 8)
        ups, downs = torch.randn(2, 8, width, width) / width**0.5

        def apply(x):
            weights, chosen = router(x).softmax(-1)[0].topk(2)
            return sum(weights[k] * ((x @ ups[chosen[k : k + 1]]).relu() @ downs[chosen[k : k + 1]])[0] for k in (0, 1))

        return apply

    return language_model(routed)


def two_streams(waits):
    torch = seeded_torch()
    a, b, product = torch.randn(3, 512, 512).bfloat16()
    side = torch.cuda.Stream()

    def step():
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            torch.mm(a, b, out=product)
        other = b @ a
        if waits:
            torch.cuda.current_stream().wait_stream(side)
        total = other + product
        torch.cuda.current_stream().wait_stream(side)
        return total

    return torch_graph(step)


def with_wait():
    return two_streams(True)


def without_wait():
    return two_streams(False)


def device_descriptor():
    """A Triton kernel copies 64 rows of 256 bytes through tensor maps that it makes on the device."""
    global tl
    import triton
    import triton.language as tl

    @triton.jit
    def copy(source, target):
        tile = tl.make_tensor_descriptor(source, [64, 64], [64, 1], [64, 64]).load([0, 0])
        tl.make_tensor_descriptor(target, [64, 64], [64, 1], [64, 64]).store([0, 0], tile)

    torch = seeded_torch()
    triton.set_allocator(lambda size, alignment, stream: torch.empty(size, dtype=torch.int8))
    source, target = torch.randn(2, 64, 64)

    def step():
        copy[(1,)](source, target)
        return target

    return torch_graph(step)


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
    result, launch, wait = globals()[sys.argv[1]]()
    print(f"{zlib.crc32(result.tobytes()):08x}")
    if sys.argv[2:] == ["time"]:
        print_times(launch, wait)


main()
