"""Fitting a verifier in which each piece of evidence can push only one way."""

import numpy as np
import torch
import torch.nn.functional as F

from ragtrack_core.runtime.verifier import Verifier

STEPS = 1200


def fit(names, evidence, targets, weights, against=(), either_way=(), units=12, decay=2e-4):
    """Other evidence can only speak for a candidate, which is what carries over to other footage."""
    torch.manual_seed(0)
    low, high = np.percentile(evidence, (0.2, 99.8), 0).astype(np.float32)
    values = evidence.clip(low, high)
    mean, scale = values.mean(0), values.std(0) + 1e-3
    x, y, w = (torch.from_numpy(array) for array in ((values - mean) / scale, targets, weights / weights.mean()))
    signs = torch.tensor([[0.0 if name in either_way else -1.0 if name in against else 1.0] for name in names])
    hidden, output = 0.1 * torch.rand(len(names), units) * signs, torch.full((units,), 0.4)
    parameters = [one.requires_grad_() for one in (hidden, torch.linspace(-1, 1, units), output, torch.zeros(()))]
    optimizer = torch.optim.Adam(parameters, 0.02)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, STEPS)
    for _ in range(STEPS):
        batch = torch.randint(len(x), (4096,))
        logits = torch.tanh(x[batch] @ hidden + parameters[1]) @ output + parameters[3]
        loss = F.binary_cross_entropy_with_logits(logits, y[batch], w[batch])
        optimizer.zero_grad()
        (loss + decay * (hidden.square().sum() + output.square().sum())).backward()
        optimizer.step()
        schedule.step()
        with torch.no_grad():
            hidden.masked_fill_(hidden * signs < 0, 0)
            output.clamp_(min=0)
    matrix, bias, output, output_bias = (one.detach().numpy() for one in parameters)
    return Verifier(names, low, high, matrix / scale[:, None], bias - (mean / scale) @ matrix, output, output_bias)
