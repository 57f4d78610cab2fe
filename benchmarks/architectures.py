"""Small networks with random weights, one for each family that torchvision and timm lack."""

import torch
from torch import Tensor, nn
from torch.nn import functional


@torch.no_grad()
def as_if_trained(model: nn.Module, batch: Tensor) -> nn.Module:
    """As initialized, deep networks fade to nothing or amplify any noise, and branches that start at zero hide."""
    for parameter in model.parameters():
        if not parameter.any():
            parameter.normal_(std=0.05)
    for layer in model.modules():
        if isinstance(layer, nn.modules.batchnorm._BatchNorm):
            layer.momentum = 1.0
            layer.weight.fill_(0.5)
            layer.bias.fill_(0.5)
    model.train()(batch)
    return model.eval()


def _block(inputs: int, outputs: int, stride: int = 1, activation: type[nn.Module] = nn.ReLU) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride, 1), nn.BatchNorm2d(outputs), activation())


def conv_1d() -> nn.Module:
    layers = (nn.Conv1d(4, 16, 5, padding=2), nn.ReLU(), nn.MaxPool1d(2), nn.Conv1d(16, 16, 3, dilation=2, groups=4))
    return nn.Sequential(*layers, nn.ReLU(), nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.Linear(16, 5))


def conv_3d() -> nn.Module:
    layers = (nn.Conv3d(3, 8, 3, padding=1), nn.BatchNorm3d(8), nn.ReLU(), nn.MaxPool3d(2), nn.Conv3d(8, 8, 3))
    return nn.Sequential(*layers, nn.ReLU(), nn.AdaptiveAvgPool3d(1), nn.Flatten(), nn.Linear(8, 5))


def super_resolution() -> nn.Module:
    layers = (nn.Conv2d(3, 16, 5, padding=2), nn.PReLU(16), nn.Conv2d(16, 16, 3, padding=1), nn.Tanh())
    return nn.Sequential(*layers, nn.Conv2d(16, 27, 3, padding=1), nn.PixelShuffle(3))


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.top, self.middle, self.bottom = _block(3, 8), _block(8, 16), _block(16, 32)
        self.up = nn.ConvTranspose2d(32, 16, 2, 2)
        self.merge_middle, self.merge_top, self.head = _block(32, 8), _block(16, 8), nn.Conv2d(8, 4, 1)

    def forward(self, x: Tensor) -> Tensor:
        top = self.top(x)
        middle = self.middle(functional.max_pool2d(top, 2))
        bottom = self.bottom(functional.max_pool2d(middle, 2))
        middle = self.merge_middle(torch.cat([middle, self.up(bottom)], 1))
        enlarged = functional.interpolate(middle, scale_factor=2, mode="bilinear", align_corners=True)
        return self.head(self.merge_top(torch.cat([top, enlarged], 1)))


class Yolo(nn.Module):
    """An anchor-free head at two strides. Its one output joins boxes in pixels with scores of 0 to 1."""

    BINS, CLASSES = 8, 6

    def __init__(self, width: int = 16) -> None:
        super().__init__()
        stages = (3, width // 2), (width // 2, width), (width, width)
        self.stem = nn.Sequential(*(_block(inputs, outputs, 2, nn.SiLU) for inputs, outputs in stages))
        self.deep, self.neck = _block(width, width, 2, nn.SiLU), _block(2 * width, width, 1, nn.SiLU)
        self.heads = nn.ModuleList(nn.Conv2d(width, 4 * self.BINS + self.CLASSES, 1) for _ in range(2))

    def forward(self, x: Tensor) -> Tensor:
        fine = self.stem(x)
        coarse = functional.max_pool2d(self.deep(fine), 5, 1, 2)
        fine = self.neck(torch.cat([fine, functional.interpolate(coarse, scale_factor=2)], 1))
        return torch.cat([self._decode(self.heads[0](fine), 8), self._decode(self.heads[1](coarse), 16)], 2)

    def _decode(self, raw: Tensor, stride: int) -> Tensor:
        rows, columns = torch.meshgrid(torch.arange(raw.shape[2]), torch.arange(raw.shape[3]), indexing="ij")
        centres = torch.stack([columns, rows]).flatten(1) + 0.5
        bins, scores = raw.flatten(2).split([4 * self.BINS, self.CLASSES], 1)
        distances = (bins.unflatten(1, (4, self.BINS)).softmax(2) * torch.arange(self.BINS).reshape(-1, 1)).sum(2)
        before, after = distances.chunk(2, 1)
        boxes = torch.cat([centres + (after - before) / 2, after + before], 1)
        return torch.cat([boxes * stride, scores.sigmoid()], 1)


class Recurrent(nn.Module):
    def __init__(self, kind: type[nn.LSTM | nn.GRU]) -> None:
        super().__init__()
        self.layers = kind(8, 16, 2, batch_first=True, bidirectional=kind is nn.LSTM)
        self.head = nn.Linear(32 if kind is nn.LSTM else 16, 4)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.layers(x)[0][:, -1])


class Branching(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem, self.bright, self.dark = _block(3, 8), _block(8, 8), _block(8, 8)

    def forward(self, x: Tensor) -> Tensor:
        features = self.stem(x)
        return self.bright(features) if bool(x.mean() > 0) else self.dark(features)


class Looping(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem, self.step = _block(3, 8), _block(8, 8)

    def forward(self, x: Tensor) -> Tensor:
        features = self.stem(x)
        for _ in range(x.size(1)):
            features = features + self.step(features)
        return features
