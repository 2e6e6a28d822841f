"""Trains under torchrun with each batch split among the processes, and checks the gradients against one process's."""

import copy

import torch
import torch.distributed as dist
from bilateral import Bilateral
from torch.nn.functional import mse_loss
from torch.nn.parallel import DistributedDataParallel


def main() -> None:
    dist.init_process_group("gloo")
    rank, processes = dist.get_rank(), dist.get_world_size()
    torch.manual_seed(0)  # All draw the same batches, and each takes its share.

    alone = torch.nn.Sequential(torch.nn.Conv2d(1, 2, 1), Bilateral(5), torch.nn.Conv2d(2, 1, 1))
    together = DistributedDataParallel(copy.deepcopy(alone))
    optimizer = torch.optim.SGD([*alone.parameters(), *together.parameters()], lr=0.1)
    for step in range(5):
        clean = torch.rand(4 * processes, 1, 16, 16)
        noisy = clean + 0.1 * torch.randn_like(clean)
        optimizer.zero_grad()
        torch.autograd.backward(mse_loss(alone(noisy), clean))
        torch.autograd.backward(mse_loss(together(noisy[rank::processes]), clean[rank::processes]))
        for ours, expected in zip(together.parameters(), alone.parameters(), strict=True):
            torch.testing.assert_close(ours.grad, expected.grad, rtol=1e-4, atol=1e-8)
        optimizer.step()
        if rank == 0:
            print(f"step {step}: {processes} processes have the gradients of one")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
