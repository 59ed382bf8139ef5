"""Rank 1 waits for a batch that never comes, until NCCL's watchdog ends the job."""

import datetime
import queue

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
torch.cuda.set_device(dist.get_rank())
group = dist.new_group(backend="nccl", timeout=datetime.timedelta(seconds=5))
model = torch.nn.Linear(64, 64).cuda()
batches = queue.SimpleQueue()
for _ in range(3 if dist.get_rank() == 1 else 10):
    batches.put(torch.ones(8, 64))


def next_batch():
    return batches.get().cuda()


for step in range(10):
    loss = model(next_batch()).sum()
    loss.backward()
    if step == 0:
        dist.barrier()  # The timeout must not run while a slower rank is still starting.
    dist.all_reduce(model.weight.grad, group=group)
    print(loss.item())
