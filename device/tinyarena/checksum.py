"""CRC-32 for firmware that lacks it. The two halves are kept apart, since larger integers would allocate."""

from array import array


def _tables() -> "tuple[array[int], array[int]]":
    highs, lows = array("H", range(256)), array("H", range(256))
    for byte in range(256):
        high, low = 0, byte
        for _ in range(8):
            odd = low & 1
            high, low = high >> 1 ^ 0xEDB8 * odd, (low >> 1 | (high & 1) << 15) ^ 0x8320 * odd
        highs[byte], lows[byte] = high, low
    return highs, lows


_HIGHS, _LOWS = _tables()


def crc32(data: bytes | bytearray | memoryview, value: int = 0) -> int:
    highs, lows = _HIGHS, _LOWS
    high, low = value >> 16 ^ 0xFFFF, value & 0xFFFF ^ 0xFFFF
    for byte in data:
        index = low & 0xFF ^ byte
        low = (low >> 8 | (high & 0xFF) << 8) ^ lows[index]
        high = high >> 8 ^ highs[index]
    return (high ^ 0xFFFF) << 16 | low ^ 0xFFFF
