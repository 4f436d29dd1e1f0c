"""CRC-32, which some firmware lacks."""

from array import array

_tables: "list[array[int]]" = []


def _make_tables() -> "list[array[int]]":
    highs, lows = array("H", range(256)), array("H", range(256))
    for byte in range(256):
        high, low = 0, byte
        for _ in range(8):
            odd = low & 1
            high, low = high >> 1 ^ 0xEDB8 * odd, (low >> 1 | (high & 1) << 15) ^ 0x8320 * odd
        highs[byte], lows[byte] = high, low
    return [highs, lows]


def plain_crc32(data: bytes | bytearray | memoryview, value: int = 0) -> int:
    """The two halves are kept apart, since larger integers would allocate."""
    _tables[:] = highs, lows = _tables or _make_tables()
    high, low = value >> 16 ^ 0xFFFF, value & 0xFFFF ^ 0xFFFF
    for byte in data:
        index = low & 0xFF ^ byte
        low = (low >> 8 | (high & 0xFF) << 8) ^ lows[index]
        high = high >> 8 ^ highs[index]
    return (high ^ 0xFFFF) << 16 | low ^ 0xFFFF


try:
    from binascii import crc32 as crc32
except ImportError:
    crc32 = plain_crc32  # type: ignore[assignment]
