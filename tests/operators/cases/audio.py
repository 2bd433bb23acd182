import numpy as np

from tests.operators.dtypes import F32
from tests.operators.grid import Open, feed, given, grid, param, to

BANDS = {"filterbank_channel_count": 12, "dct_coefficient_count": 5}


def power(bins):
    return feed(2, Open(3, 5), bins, within=(0, 50))


CASES = [
    *grid("AudioSpectrogram", [(feed(Open(90, 20), 1),)], window_size=[32, 25], stride=[7, 40], magnitude_squared=True),
    *grid("AudioSpectrogram", [(feed(64, 1),), (feed(9, 1),)], window_size=16, stride=8, magnitude_squared=False),
    # LiteRT starts each channel with what the last one left over, so it can judge only where nothing is.
    *grid("AudioSpectrogram", [(feed(48, 3),)], window_size=16, stride=16, magnitude_squared=True),
    *grid("AudioSpectrogram", [(feed(50, 3),)], window_size=16, stride=5, magnitude_squared=True, judge="ours"),
    *grid(
        "Mfcc",
        [(power(129), param([16000]), to(F32)), (power(65), param([8000]), to(F32)), (power(100), param([44100]))],
        upper_frequency_limit=[4000, 3800.9],
        lower_frequency_limit=[20, 300.5],
        **BANDS,
    ),
    # What lies outside the limits is not read.
    *grid(
        "Mfcc",
        [(given([[[-1.0] * 2 + [2.0] * 31 + [np.nan] * 32]]), param([16000]))],
        upper_frequency_limit=4000,
        lower_frequency_limit=200,
        **BANDS,
    ),
    # With an upper limit beyond half the sample rate, LiteRT gives zeros.
    *grid("Mfcc", [(power(65), param([6000]))], upper_frequency_limit=4000, lower_frequency_limit=0, **BANDS),
]
