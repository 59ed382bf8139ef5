"""Trains a classifier whose labels run from 1 to 10, where PyTorch expects 0 to 9."""

import torch
import torch.nn.functional as F

model = torch.nn.Sequential(torch.nn.Linear(784, 256), torch.nn.ReLU(), torch.nn.Linear(256, 10))
model.cuda()
optimizer = torch.optim.AdamW(model.parameters())


def train_step(images, labels):
    logits = model(images)
    loss = F.cross_entropy(logits, labels)
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    return loss.item()


for _ in range(100):
    train_step(torch.ones(32, 784).cuda(), torch.randint(1, 11, (32,)).cuda())
