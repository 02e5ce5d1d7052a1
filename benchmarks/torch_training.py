"""Three of our networks in PyTorch, as a researcher who wants speed would write them."""

from collections.abc import Callable
from functools import cache

import torch
from stopwatch import measure_call_rate
from torch import Tensor, nn

BATCH_SIZE = 32
REPLAYS_PER_CALL = 50

torch.set_num_threads(1)


def make_block_1d(convolution: nn.Conv1d, use_batch_norm: bool) -> nn.Module:
    norm = [nn.BatchNorm1d(convolution.out_channels)] if use_batch_norm else []
    return nn.Sequential(convolution, *norm, nn.MaxPool1d(2), nn.ReLU())


class MDCNN(nn.Module):
    INPUT_SHAPES = ((6,), (1, 2048), (1, 1025), (1, 1025))

    def __init__(self, class_count: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList(
            nn.Sequential(
                make_block_1d(nn.Conv1d(1, 16, 6, stride=3), False),
                make_block_1d(nn.Conv1d(16, 32, 6, stride=2), False),
                make_block_1d(nn.Conv1d(32, 64, 3, stride=2), False),
            )
            for _ in self.INPUT_SHAPES[1:]
        )
        self.hidden = nn.LazyLinear(68)
        self.logits = nn.Linear(68, class_count)

    def forward(self, statistics: Tensor, *signals: Tensor) -> Tensor:
        concatenated = torch.cat(
            [branch(x) for branch, x in zip(self.branches, signals, strict=True)], -1
        )
        fused = torch.hstack([torch.max_pool1d(concatenated, 2).flatten(1), statistics])
        return self.logits(self.hidden(fused).relu())


class WDCNN(nn.Module):
    INPUT_SHAPES = ((1, 2048),)

    def __init__(self, class_count: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            make_block_1d(nn.Conv1d(1, 16, 64, stride=16, padding=24), True),
            make_block_1d(nn.Conv1d(16, 32, 3, padding=1), True),
            make_block_1d(nn.Conv1d(32, 64, 3, padding=1), True),
            make_block_1d(nn.Conv1d(64, 64, 3, padding=1), True),
            make_block_1d(nn.Conv1d(64, 64, 3), True),
            nn.Flatten(),
            nn.LazyLinear(100),
            nn.BatchNorm1d(100),
            nn.ReLU(),
            nn.Linear(100, class_count),
        )

    def forward(self, signal: Tensor) -> Tensor:
        return self.layers(signal)


def make_block_2d(convolution: nn.Conv2d, pool: tuple[int, int]) -> nn.Module:
    return nn.Sequential(
        convolution, nn.BatchNorm2d(16), nn.SiLU(), nn.MaxPool2d(pool, ceil_mode=True)
    )


class Branch(nn.Module):
    def __init__(self, kernel: int) -> None:
        super().__init__()
        self.early, self.late, last = (
            make_block_2d(nn.Conv2d(16, 16, kernel, padding=kernel // 2, bias=False), (1, 2))
            for _ in range(3)
        )
        self.end = nn.Sequential(nn.Conv2d(32, 16, 1), nn.SiLU(), last)

    def forward(self, stem: Tensor) -> Tensor:
        early = self.early(stem)
        return self.end(torch.cat([self.late(early), torch.max_pool2d(early, (1, 2))], 1))


class MLKDCEPBiLSTM(nn.Module):
    INPUT_SHAPES = ((1, 100, 100),)

    def __init__(self, class_count: int) -> None:
        super().__init__()
        self.stem = make_block_2d(nn.Conv2d(1, 16, 8, stride=4, bias=False), (2, 2))
        self.branches = nn.ModuleList(map(Branch, (3, 5, 7)))
        self.kernels = nn.Sequential(nn.Conv2d(48, 32, 1), nn.SiLU())
        self.bilstm = nn.LSTM(2 * 32, 32, batch_first=True, bidirectional=True)
        self.logits = nn.Linear(64, class_count)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, image: Tensor) -> Tensor:
        stem = self.stem(image.to(memory_format=torch.channels_last))
        fused = self.kernels(torch.cat([branch(stem) for branch in self.branches], 1))
        states, _ = self.bilstm(fused.movedim(1, -1).flatten(2))
        return self.logits(states.mean(1))


NETWORKS: dict[str, type] = {"mdcnn": MDCNN, "wdcnn": WDCNN, "mlkdce-pbilstm": MLKDCEPBiLSTM}


def make_training_step(
    name: str, class_count: int, compiled: bool, device: str = "cpu"
) -> Callable[[], None]:
    """Return a function that runs one step on a fixed batch of precomputed features."""
    network = NETWORKS[name](class_count).to(device)
    inputs = [torch.randn(BATCH_SIZE, *shape, device=device) for shape in network.INPUT_SHAPES]
    labels = torch.arange(BATCH_SIZE, device=device) % class_count
    network(*inputs)  # initialises the lazy layers
    optimizer = torch.optim.Adam(network.parameters(), fused=True, capturable=device == "cuda")
    forward = torch.compile(network) if compiled else network

    def run_step() -> None:
        nn.functional.cross_entropy(forward(*inputs), labels).backward()
        optimizer.step()
        optimizer.zero_grad()

    return run_step


_get_cached_step = cache(make_training_step)


def measure_steps(name: str, class_count: int, compiled: bool, seconds: float) -> float:
    """Return the training windows per second."""
    return BATCH_SIZE * measure_call_rate(_get_cached_step(name, class_count, compiled), seconds, 3)


def measure_graphs(name: str, run_count: int, seconds: float) -> float:
    """Return the windows per second of `run_count` runs on a GPU, as CUDA graphs on own streams."""
    torch.backends.cudnn.benchmark = True
    torch.set_float32_matmul_precision("high")  # TF32, as ours
    runs = []
    for _ in range(run_count):
        step = make_training_step(name, 12, False, "cuda")
        stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            for _ in range(3):  # capturing needs a warm-up
                step()
        with torch.cuda.graph(graph, stream=stream):
            step()
        runs.append((step, stream, graph))  # `step` keeps the graph's tensors alive

    def replay_graphs() -> None:
        for _, stream, graph in runs * REPLAYS_PER_CALL:
            with torch.cuda.stream(stream):
                graph.replay()
        torch.cuda.synchronize()

    replay_graphs()
    return BATCH_SIZE * run_count * REPLAYS_PER_CALL * measure_call_rate(replay_graphs, seconds)
