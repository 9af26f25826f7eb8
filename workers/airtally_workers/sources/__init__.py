"""Sources: each turns an address into signals, one connection at a time. `signal` holds the contract."""

BLOCK_S = 0.35
"""About this much is added to the detection latency; shorter blocks cost more per channel."""

STALL_S = 5.0
"""How long a source waits for new sound. With the longest back-off, recovery then comes within 10 s."""
