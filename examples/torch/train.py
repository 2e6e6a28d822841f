"""Checks the operator of the installed package `bilateral`, and trains it to denoise under torch.compile."""

import torch
from bilateral import Bilateral


def main() -> None:
    torch.manual_seed(0)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")

    shapes = [(2, 2, 5, 6), (3, 3), ()]
    arguments = tuple(torch.rand(shape, dtype=torch.float64, device=device, requires_grad=True) for shape in shapes)
    torch.autograd.gradcheck(torch.ops.bilateral.filter, arguments)
    torch.library.opcheck(torch.ops.bilateral.filter.default, arguments)
    print("gradcheck and opcheck passed")

    model = torch.nn.Sequential(Bilateral(5), Bilateral(5)).to(device)
    compiled = torch.compile(model, fullgraph=True)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.1)
    for step in range(101):
        clean = torch.nn.functional.interpolate(torch.rand(8, 1, 8, 8, device=device), scale_factor=8)
        noisy = clean + 0.1 * torch.randn_like(clean)
        loss = (compiled(noisy) - clean).square().mean()
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
        if step % 20 == 0:
            print(f"step {step:3}: squared error {loss.item():.5f}, where the noise alone gives 0.01")


if __name__ == "__main__":
    main()
