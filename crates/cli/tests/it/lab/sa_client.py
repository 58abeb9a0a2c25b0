"""Sends one long SA query through libibumad, and prints the long response as hexadecimal.

Arguments: the RDMA device, the index of its GID, and the GID to ask.
"""

import ctypes
import socket
import struct
import sys

HEADER, SA_HEADERS, ROOM = 64, 56, 65536
ADMINISTRATION, GET_MULTI = 3, 0x14

umad = ctypes.CDLL("libibumad.so.3")
port = umad.umad_open_port(sys.argv[1].encode(), 1)
agent = umad.umad_register(port, ADMINISTRATION, 2, 1, None)
assert port >= 0 and agent >= 0, (port, agent)

query = bytearray(SA_HEADERS) + bytes(n % 251 for n in range(1000))
query[:4] = 1, ADMINISTRATION, 2, GET_MULTI
query[15], query[26] = 77, 1  # The transaction id, and RMPP's Active flag.
buffer = ctypes.create_string_buffer(bytes(HEADER) + query, ROOM)
umad.umad_set_addr(buffer, 0, 1, 0, ctypes.c_uint(0x80010000))
gid = socket.inet_pton(socket.AF_INET6, sys.argv[3])
struct.pack_into("4B16s", buffer, 32, 1, int(sys.argv[2]), 64, 0, gid)
assert umad.umad_send(port, agent, buffer, len(query), 60_000, 0) == 0

length = ctypes.c_int(ROOM - HEADER)
assert umad.umad_recv(port, buffer, ctypes.byref(length), 60_000) == agent
assert umad.umad_status(buffer) == 0
print(buffer.raw[HEADER + SA_HEADERS : HEADER + length.value].hex())
