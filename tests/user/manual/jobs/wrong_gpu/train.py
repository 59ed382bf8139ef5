"""Picks its GPU by the host's numbers, which CUDA_VISIBLE_DEVICES has changed."""

import torch

model = torch.nn.Linear(64, 64).to("cuda:2")
