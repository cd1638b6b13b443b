"""The bundled networks, beside the dense one: a residual network and a convolutional one."""

from math import ceil, prod

import torch
from pydantic import validate_call
from torch import Tensor, nn

from bnnoise.errors import InputError
from bnnoise.validation import BelowOne, Count

# The convolutional network halves an image until no side is longer than this.
_LAST_SIDE = 8
_MOST_DOUBLINGS = 2


class ResNet(nn.Module):
    """A residual network for tables, to pass as a method's `network`.

    Pass the class itself, or `functools.partial(ResNet, blocks=4)` to change its settings.

    Parameters
    ----------
    input_shape : tuple of int
        The shape of one row. A row with several axes is flattened.
    outputs : int
        The number of logits.
    width : int, default=128
        The number of units in every layer. At least 1.
    blocks : int, default=2
        The number of residual blocks. At least 1.
    dropout : float, default=0.2
        The probability that a unit inside a block, or before the last layer, is dropped. At least
        0 and below 1.

    Notes
    -----
    A linear layer widens the row to `width`, and each block then adds to it:

        h ← h + Linear(Dropout(ReLU(Linear(BatchNorm(h)))))

    The logits are `Linear(Dropout(ReLU(BatchNorm(h))))`.

    References
    ----------
    - Gorishniy, Y., Rubachev, I., Khrulkov, V. and Babenko, A. (2021). Revisiting deep learning
      models for tabular data.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.preprocessing import scale
    >>> from bnnoise import MCDropout, ResNet
    >>> X, y = load_iris(return_X_y=True)
    >>> model = MCDropout(network=ResNet, epochs=3, random_state=0).fit(scale(X), y)
    >>> model.predict(scale(X)[[0, 60, 120]]).tolist()
    [0, 1, 2]
    """

    @validate_call
    def __init__(
        self,
        input_shape: tuple[int, ...],
        outputs: int,
        width: Count = 128,
        blocks: Count = 2,
        dropout: BelowOne = 0.2,
    ) -> None:
        super().__init__()
        self.widen = nn.Sequential(nn.Flatten(), nn.Linear(prod(input_shape), width))
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.BatchNorm1d(width),
                nn.Linear(width, width),
                nn.ReLU(),
                nn.Dropout(dropout),
                nn.Linear(width, width),
            )
            for _ in range(blocks)
        )
        self.head = nn.Sequential(
            nn.BatchNorm1d(width), nn.ReLU(), nn.Dropout(dropout), nn.Linear(width, outputs)
        )

    def forward(self, x: Tensor) -> Tensor:
        """Return the logits of a batch.

        Parameters
        ----------
        x : torch.Tensor of shape (n_rows, *input_shape)
            The rows.

        Returns
        -------
        torch.Tensor of shape (n_rows, outputs)
            The logits.
        """
        hidden = self.widen(x)
        for block in self.blocks:
            hidden = hidden + block(hidden)
        return self.head(hidden)


class CNN(nn.Module):
    """A small convolutional network for images, to pass as a method's `network`.

    Pass the class itself, or `functools.partial(CNN, channels=16)` to change its settings.

    Parameters
    ----------
    input_shape : tuple of int
        The shape of one image: `(channels, height, width)`, or `(height, width)`.
    outputs : int
        The number of logits.
    channels : int, default=32
        The number of filters in the first stage. The second has twice as many, and all later ones
        four times as many. At least 1.
    width : int, default=128
        The number of units in the hidden linear layer. At least 1.
    dropout : float, default=0.4
        The probability that an input of either linear layer is dropped. At least 0 and below 1.

    Notes
    -----
    Each stage is a 3×3 convolution, 2×2 max pooling, batch normalisation and a ReLU. There are as
    many as bring the longer side down to 8 pixels or fewer, and at least two. A hidden linear
    layer follows, with batch normalisation and a ReLU, and then the linear layer of the logits.
    """

    @validate_call
    def __init__(
        self,
        input_shape: tuple[int, ...],
        outputs: int,
        channels: Count = 32,
        width: Count = 128,
        dropout: BelowOne = 0.4,
    ) -> None:
        super().__init__()
        if len(input_shape) not in (2, 3):
            raise InputError(
                f"The network cnn takes images, but a row here has the shape {input_shape}. For a "
                "table or for embeddings, use network=resnet or network=mlp."
            )
        self.image_shape = (1, *input_shape)[-3:]
        inputs, *sides = self.image_shape
        self.stages = nn.Sequential()
        while len(self.stages) < 2 or max(sides) > _LAST_SIDE:
            filters = channels * 2 ** min(len(self.stages), _MOST_DOUBLINGS)
            stage = nn.Sequential(
                nn.Conv2d(inputs, filters, 3, padding=1, bias=False),
                nn.MaxPool2d(2, ceil_mode=True),
                nn.BatchNorm2d(filters),
                nn.ReLU(),
            )
            self.stages.append(stage)
            inputs, sides = filters, [ceil(side / 2) for side in sides]
        self.head = nn.Sequential(
            nn.Flatten(),
            nn.Dropout(dropout),
            nn.Linear(inputs * prod(sides), width, bias=False),
            nn.BatchNorm1d(width),
            nn.ReLU(),
            nn.Dropout(dropout),
            nn.Linear(width, outputs),
        )
        # Convolutions and pooling are quicker when a pixel's channels lie side by side.
        self.to(memory_format=torch.channels_last)

    def forward(self, x: Tensor) -> Tensor:
        """Return the logits of a batch.

        Parameters
        ----------
        x : torch.Tensor of shape (n_rows, *input_shape)
            The images.

        Returns
        -------
        torch.Tensor of shape (n_rows, outputs)
            The logits.
        """
        return self.head(self.stages(x.reshape(-1, *self.image_shape)))
