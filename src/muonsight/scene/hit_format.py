"""What a hit file does not say about itself."""

from typing import Literal

from muonsight.scene.fields import Table


class HitFormat(Table):
    unit: Literal["um", "mm", "cm", "m"] | None = None
    columns: tuple[str, ...] | None = None
    energy: str | None = None
