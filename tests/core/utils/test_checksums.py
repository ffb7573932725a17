from pathlib import Path

from core.utils import checksums

CHECK_VALUE = 0xCBF43926  # The published CRC-32 of b"123456789".


def test_crc32_spans_buffers():
    assert checksums.compute_crc32([b"1234", memoryview(b"56789")]) == CHECK_VALUE


def test_file_crc32_reads_only_byte_count(monkeypatch):
    monkeypatch.setattr(checksums, "READ_CHUNK_BYTES", 4)
    Path("file").write_bytes(b"123456789 trailer")
    assert checksums.compute_file_crc32(Path("file"), 9) == CHECK_VALUE
