"""deal-cpus.py FROM TO COUNT: a recording made with --sample-cpu, as a machine with COUNT CPUs would write it.

Each thread gets one CPU, and each round holds one CPU's samples after another's.
"""
import struct
import sys

SAMPLE, FINISHED_ROUND = 9, 68
TID_AT, CPU_AT = 20, 32  # a sample starts with its header, address, pid and tid, time, and CPU

source, target, count = sys.argv[1], sys.argv[2], int(sys.argv[3])
with open(source, "rb") as file:
    data = bytearray(file.read())
start, size = struct.unpack_from("<QQ", data, 40)
at, end, rings = start, start + size, [bytearray() for _ in range(count)]
while at < end:
    kind, _, length = struct.unpack_from("<IHH", data, at)
    cpu = count - 1 if kind == FINISHED_ROUND else 0
    if kind == SAMPLE:
        cpu = struct.unpack_from("<I", data, at + TID_AT)[0] % count
        struct.pack_into("<I", data, at + CPU_AT, cpu)
    rings[cpu] += data[at : at + length]
    at += length
    if kind == FINISHED_ROUND or at == end:
        data[start:at] = b"".join(rings)
        start, rings = at, [bytearray() for _ in range(count)]
with open(target, "wb") as file:
    file.write(data)
