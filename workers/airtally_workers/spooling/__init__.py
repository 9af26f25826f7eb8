"""Work that waits on disk for a server that is away."""
