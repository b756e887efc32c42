"""RVL (Wilson, 2017): runs of zeros and of differences, as numbers of three bits a nibble."""

import numpy as np

from ragtrack_core.errors import InputError

_MOST_NIBBLES = 10


def _numbers(data: bytes) -> np.ndarray:
    """Nibbles fill each word from the top. A set high bit says that the number goes on."""
    octets = np.frombuffer(data, "<u4", len(data) // 4).byteswap().view(np.uint8)
    nibbles = np.column_stack([octets >> 4, octets & 15]).ravel()
    ends = np.flatnonzero(nibbles < 8)
    starts = np.concatenate([[0], ends + 1])[:-1]
    numbers = np.zeros(len(ends), np.int32)
    for place in range(min(int((ends - starts).max(initial=0)) + 1, _MOST_NIBBLES)):
        longer = np.flatnonzero(starts + place <= ends)
        numbers[longer] |= (nibbles[starts[longer] + place] & 7).astype(np.int32) << 3 * place
    return numbers


def decode_rvl(data: bytes, width: int, height: int) -> np.ndarray:
    numbers, size = _numbers(data), width * height
    is_set, is_difference = np.zeros(size, bool), np.zeros(len(numbers), bool)
    read = filled = 0
    while filled < size and read + 2 <= len(numbers):
        zeros, values = numbers[read : read + 2].tolist()
        is_set[filled + zeros : filled + zeros + values] = is_difference[read + 2 : read + 2 + values] = True
        read, filled = read + 2 + values, filled + zeros + values
    if filled != size or read > len(numbers):
        raise InputError("the RVL image is damaged")
    zigzag, pixels = numbers[is_difference], np.zeros(size, np.uint16)
    pixels[is_set] = np.cumsum((zigzag >> 1) ^ -(zigzag & 1))
    return pixels.reshape(height, width)
