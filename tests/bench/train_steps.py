"""Usage: train_steps.py tiny|transformer [memory-history|profiler].

For each number on stdin, runs that many training steps and prints their seconds.
"""

import contextlib
import sys
import time
from collections.abc import Callable
from typing import Any

import torch  # type: ignore[import-not-found]


def tiny() -> tuple[Any, Callable[[], Any]]:
    layers = [torch.nn.Linear(16, 16), torch.nn.Tanh(), torch.nn.Linear(16, 16), torch.nn.Sigmoid()]
    model = torch.nn.Sequential(*layers).cuda()
    batch = torch.ones(4, 16, device="cuda")
    return model, lambda: model(batch).sum()


def transformer() -> tuple[Any, Callable[[], Any]]:
    import transformers  # type: ignore[import-not-found]

    shape = {"hidden_size": 64, "intermediate_size": 128, "num_attention_heads": 4}
    config = transformers.LlamaConfig(
        vocab_size=1000, num_hidden_layers=8, attn_implementation="eager", **shape
    )
    model = transformers.LlamaForCausalLM(config).cuda()
    tokens = torch.randint(1000, (4, 32)).cuda()
    return model, lambda: model(input_ids=tokens, labels=tokens).loss


def profiler() -> Any:
    kinds = [torch.profiler.ProfilerActivity.CPU]
    return torch.profiler.profile(activities=kinds, with_stack=True)


def main() -> None:
    model, find_loss = {"tiny": tiny, "transformer": transformer}[sys.argv[1]]()
    optimiser = torch.optim.Adam(model.parameters())
    peer = sys.argv[2] if len(sys.argv) > 2 else None
    if peer == "memory-history":
        torch.cuda.memory._record_memory_history(max_entries=100_000)
    for line in sys.stdin:
        # Starting the profiler, and its work when it stops, are not counted against it.
        with profiler() if peer == "profiler" else contextlib.nullcontext():
            start = time.perf_counter()
            for _ in range(int(line)):
                optimiser.zero_grad()
                loss = find_loss()
                loss.backward()
                optimiser.step()
                loss.item()
            seconds = time.perf_counter() - start
        print(seconds, flush=True)


main()
