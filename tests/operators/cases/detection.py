import numpy as np

from tests.operators.dtypes import F32, I32, QU8, U8
from tests.operators.grid import Open, const, feed, fixed, given, grid, param, to
from tests.support.tflite_writer import Quantized

# The second box overlaps the first by 1/2 exactly, and the last has its corners the other way round.
BOXES = given([[0, 0, 2, 2], [0, 0, 2, 1], [5, 5, 6, 6], [0, 0.1, 2, 2.1], [9, 9, 10, 10], [6, 6.1, 5, 5.1]])
SCORES = given([0.9, 0.8, 0.5, 0.7, 0.25, 0.6])
CROWD = feed(Open(30, 12), 4, within=(0, 1)), feed(Open(30, 12), within=(0, 1))
SELECTIONS = [
    (BOXES, SCORES, param(6), param(0.5, F32), param(0.25, F32)),
    (BOXES, SCORES, fixed(2), fixed(0.6, F32), fixed(0, F32)),
    (BOXES, SCORES, fixed(3), fixed(0.5, F32), fixed(2, F32)),
    (*CROWD, fixed(10), fixed(0.3, F32), fixed(0.2, F32)),
]
ANCHORS = 24
DECODING = {"y_scale": 10.0, "x_scale": 8.0, "h_scale": 5.0, "w_scale": 4.0, "num_classes": 3, "nms_iou_threshold": 0.4}


def detections(columns, width=4):
    return (
        feed(1, ANCHORS, width),
        feed(1, ANCHORS, columns, within=(0, 1)),
        const(ANCHORS, 4, within=(0.2, 0.8)),
        to(*[F32] * 4),
    )


def postprocess(operands, **options):
    return grid("TFLite_Detection_PostProcess", operands, **DECODING, **{"judge": "optimized", **options})


QUANTIZED_DETECTIONS = (
    feed(1, ANCHORS, 4, of=QU8),
    given(np.random.default_rng(0).permutation(256)[: ANCHORS * 4].reshape(1, ANCHORS, 4), Quantized(U8, 1 / 256)),
    const(ANCHORS, 4, of=Quantized(U8, 1 / 256), within=(50, 200)),
    to(*[F32] * 4),
)

CASES = [
    *grid("NON_MAX_SUPPRESSION_V4", [(*operands, to(I32, I32)) for operands in SELECTIONS]),
    *grid(
        "NON_MAX_SUPPRESSION_V5",
        [(*operands, fixed(sigma, F32), to(I32, F32, I32)) for operands in SELECTIONS for sigma in (0, 0.5)],
    ),
    *postprocess(
        [detections(3), detections(4, width=6), QUANTIZED_DETECTIONS],
        max_detections=4,
        max_classes_per_detection=1,
        detections_per_class=2,
        nms_score_threshold=0.3,
        use_regular_nms=[False, True],
    ),
    *postprocess(
        [detections(4)], max_detections=20, max_classes_per_detection=1, nms_score_threshold=0.9, use_regular_nms=True
    ),
    *postprocess([detections(4)], max_detections=3, max_classes_per_detection=2, nms_score_threshold=0.3),
    # LiteRT does not write the rows that the fast path leaves over.
    *postprocess(
        [detections(4)],
        max_detections=20,
        max_classes_per_detection=[1, 2, 4],
        nms_score_threshold=[0.8, 2.0],
        judge="ours",
    ),
]
