"""A record's skeletons, drawn on its frame."""

from PIL import Image

from lite2onnx.footage.media.schema import Record, Schema
from lite2onnx.footage.media.shot import Pixels
from lite2onnx.tracking.drawing import Figure, draw


def drawn(pixels: Pixels, record: Record, schema: Schema) -> Image.Image:
    figures = []
    for skeleton, number, body in schema.bodies(record):
        details: Record = {name: body.get(name) for name in ("visibility", "side", "gesture")}
        figures.append(Figure(**vars(skeleton), id=number, landmarks=body["landmarks"], **details))
    return draw(pixels, figures)
