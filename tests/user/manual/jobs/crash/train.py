"""Every so often, looks up scores with indices that were meant for a larger tensor."""

import torch

model = torch.nn.Linear(512, 512).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
sample_ids = torch.arange(0, 1 << 20, 4096).cuda()

for step in range(100):
    scores = model(torch.ones(32, 512, device="cuda"))
    loss = scores.square().mean()
    if step == 50:
        samples = scores.take(sample_ids)
    loss.backward()
    optimizer.step()
    print(loss.item())
