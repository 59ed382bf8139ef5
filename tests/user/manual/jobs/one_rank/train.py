"""Rank 1 cannot read its data, and the others die of losing it."""

import torch
import torch.distributed as dist

dist.init_process_group("nccl")
torch.cuda.set_device(dist.get_rank())
model = torch.nn.Linear(64, 64).cuda()


def load(shard):
    if shard == 7:
        raise ValueError(f"shard {shard} is corrupt")
    return torch.ones(8, 64).cuda()


for shard in range(dist.get_rank(), 100, dist.get_world_size()):
    loss = model(load(shard)).sum()
    loss.backward()
    dist.all_reduce(model.weight.grad)
    print(loss.item())
