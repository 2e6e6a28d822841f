"""PyTorch as the other side of the ViT example's tests. It needs transformers and Pillow.

reference.py write                            writes the random model in tiny/, which the tests read
reference.py FOLDER PHOTOGRAPH [LOGITS.npy]   prints the top labels, and how far the example's logits are from PyTorch's
"""

import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from transformers import ViTConfig, ViTForImageClassification


def write(folder):
    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "intermediate_size": 12, "num_attention_heads": 2, "num_hidden_layers": 2}
    labels = dict(enumerate(["ant", "bee", "cat", "dog", "eel", "fox"]))
    model = ViTForImageClassification(ViTConfig(image_size=12, patch_size=4, id2label=labels, **sizes))
    for parameter in model.parameters():
        parameter.normal_(std=0.7)
    model.save_pretrained(folder)


def classify(folder, photograph, ours):
    model = ViTForImageClassification.from_pretrained(folder)
    picture = torch.tensor(np.array(Image.open(photograph).convert("RGB"))).permute(2, 0, 1) / 255
    pixels = 2 * torch.nn.functional.adaptive_avg_pool2d(picture, model.config.image_size) - 1
    logits = model(pixels[None]).logits[0]
    for chance, label in zip(*logits.softmax(0).topk(5), strict=True):
        print(f"{chance:6.1%}  {model.config.id2label[int(label)]}")
    for path in ours:
        print(f"The largest difference is {np.abs(np.load(path) - logits.numpy()).max():.1e}")


torch.set_grad_enabled(False)
match sys.argv[1:]:
    case ["write"]:
        write(Path(__file__).parent / "tiny")
    case [folder, photograph, *ours]:
        classify(folder, photograph, ours)
    case _:
        sys.exit(__doc__)
