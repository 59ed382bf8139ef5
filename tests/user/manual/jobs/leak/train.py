"""Keeps each validation loss, and with it the graph of its forward pass."""

import torch

layers = [torch.nn.Linear(8192, 8192, device="cuda"), torch.nn.ReLU()]
layers += [torch.nn.Linear(8192, 8192, device="cuda"), torch.nn.ReLU()]
model = torch.nn.Sequential(*layers)
optimizer = torch.optim.AdamW(model.parameters())
history = []
for _ in range(500):
    batch = torch.empty(2048, 8192, device="cuda")
    model(batch).square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()
    val_loss = model(batch).square().mean()
    history.append(val_loss)
