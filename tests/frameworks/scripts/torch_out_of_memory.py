"""On a 16 GiB GPU, the second tensor fits only once PyTorch has emptied its cache."""

import torch

first = torch.empty(9 << 30, dtype=torch.uint8, device="cuda")
del first
second = torch.empty(10 << 30, dtype=torch.uint8, device="cuda")
print("retries:", torch.cuda.memory_stats()["num_alloc_retries"])
